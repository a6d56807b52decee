#include "core/engine/transfer.hpp"

#include <algorithm>

namespace verbena::engine {
namespace {

[[gnu::noinline]] Located gather_across(const QueuePair& queue_pair, const Segment* segment, uint32_t offset,
                                        uint32_t length) {
  Device& device = queue_pair.device;
  device.scratch.resize(device.config.mtu);
  Located gathered{.allowed = true};
  for (uint32_t done = 0; done < length; ++segment, offset = 0) {
    const uint32_t part = std::min(segment->length - offset, length - done);
    const MemoryAccess access = queue_pair.access_to(segment->key, segment->address + offset, part, 0);
    const Located from = locate(device, access);
    if (!from) return {};
    if (from.bytes != nullptr) {
      gathered.bytes = device.scratch.data();
      if (!device.host.copy(&device.scratch[done], from.bytes, part)) {
        explain_access(device, access);
        return {};
      }
    }
    done += part;
  }
  return gathered;
}

}  // namespace

void explain_access(const Device& device, const MemoryAccess& access) {
  device.keys.note_refusal(access);
  if (access.rights > kLocalWrite) {
    device.explain(access.queue_pair, [&] { return "the peer's access to " + device.keys.explain(access); });
  } else {
    device.blame(access.queue_pair, [&] { return "local access to " + device.keys.explain(access); });
  }
}

Status scatter(const QueuePair& queue_pair, Domain domain, std::span<const Segment> segments, uint64_t offset,
               const std::byte* from, uint32_t length) {
  uint64_t capacity = 0;
  for (const Segment& segment : segments) capacity += segment.length;
  if (!fits_receive(queue_pair, offset + length, capacity)) return Status::kLocalLengthError;
  for (const Segment* segment = segments.data(); length > 0; ++segment) {
    if (offset >= segment->length) {
      offset -= segment->length;
      continue;
    }
    const auto part = static_cast<uint32_t>(std::min<uint64_t>(segment->length - offset, length));
    const MemoryAccess access{segment->key, segment->address + offset, part, kLocalWrite,
                              domain,       queue_pair.number};
    if (!store(queue_pair.device, access, from)) return Status::kLocalProtectionError;
    if (from != nullptr) from += part;
    length -= part;
    offset = 0;
  }
  return Status::kSuccess;
}

bool gather(const QueuePair& queue_pair, const Work& work, uint32_t offset, uint32_t room,
            wire::Packet& packet) {
  packet.length = std::min(work.length - offset, room);
  if (work.is_inline() || packet.length == 0) {
    packet.payload = work.body() + offset;
    return true;
  }
  const Segment* segment = work.segments().data();
  for (; offset >= segment->length; ++segment) offset -= segment->length;
  const uint32_t contiguous = segment->length - offset;
  if (contiguous < packet.length) [[unlikely]] {
    packet.length = std::min(packet.length, std::max(contiguous / packet.mtu, 1U) * packet.mtu);
  }
  const Located found =
      contiguous < packet.length
          ? gather_across(queue_pair, segment, offset, packet.length)
          : locate(queue_pair.device,
                   queue_pair.access_to(segment->key, segment->address + offset, packet.length, 0));
  packet.payload = found.bytes;
  return found.allowed;
}

bool build_burst(const QueuePair& queue_pair, wire::Service service, const Work& work, uint32_t offset,
                 uint32_t room, wire::Packet& packet) {
  packet.mtu = queue_pair.attributes.mtu;
  if (!gather(queue_pair, work, offset, room, packet)) return false;
  const bool last = offset + packet.length == work.length;
  packet.opcode =
      wire::message_opcode(service, work.is_write() ? wire::Operation::kWrite : wire::Operation::kSend,
                           offset == 0, last, work.ending());
  packet.count = wire::packets_for(packet.length, packet.mtu);
  packet.solicited = last && (work.flags & kSolicited) != 0 && work.verb != Verb::kWrite;
  packet.remote_address = work.remote_address;
  packet.remote_key = work.remote_key;
  packet.dma_length = work.length;
  packet.immediate = work.immediate;
  return true;
}

void describe_atomic(const Work& work, wire::Packet& packet) {
  packet.remote_address = work.remote_address;
  packet.remote_key = work.remote_key;
  if (work.verb == Verb::kAtomicWrite) {
    packet.opcode = wire::Opcode::kAtomicWrite;
    packet.payload = reinterpret_cast<const std::byte*>(&work.operand);
    packet.length = packet.dma_length = work.length;
  } else {
    packet.opcode = work.verb == Verb::kFetchAdd ? wire::Opcode::kFetchAdd : wire::Opcode::kCompareSwap;
    packet.words = {work.operand, work.verb == Verb::kFetchAdd ? 0 : work.compare};
  }
}

size_t send_from_memory(QueuePair& queue_pair, PacketSink& sink, wire::Batch batch) {
  queue_pair.device.touch(queue_pair.number);
  const size_t sent = batch.size() == 1 ? size_t{sink.send(batch[0])} : sink.send_batch(batch);
  for (const wire::Packet& packet : batch.first(sent)) queue_pair.counters.bytes_sent += packet.length;
  if (sent != 0) return sent;
  queue_pair.device.blame(queue_pair.number, [&] {
    return fmt::format(
        "{} bytes at {} cannot be read: the memory is protected, not mapped, or past the end of its file",
        batch[0].length, static_cast<const void*>(batch[0].payload));
  });
  return 0;
}

void check_segments(const QueuePair& queue_pair, Work& work) {
  // One packet from one segment is checked when it is gathered, before anything has left.
  if (work.segment_count == 1 && work.length <= queue_pair.attributes.mtu && !work.fetches()) return;
  const uint32_t rights = work.fetches() ? uint32_t{kLocalWrite} : 0;
  for (const Segment& segment : work.segments()) {
    if (work.status == Status::kSuccess &&
        !locate(queue_pair.device,
                queue_pair.access_to(segment.key, segment.address, segment.length, rights))) {
      work.status = Status::kLocalProtectionError;
    }
  }
}

void fail_remotely(QueuePair& queue_pair, Status status, Time now) {
  queue_pair.device.blame(queue_pair.number, [&] {
    const Work& work = queue_pair.sends.front();
    if (status != Status::kRemoteAccessError) {
      return std::string(status == Status::kRemoteInvalidRequest
                             ? "the responder refused it; --explain there says why. Usual causes: a receive "
                               "that is too short, qp_access_flags, max_dest_rd_atomic, a misaligned atomic"
                             : "the responder could not carry it out; --explain there says why. The usual "
                               "cause is a receive with a wrong lkey");
    }
    if (work.verb == Verb::kSendInvalidate) {
      const Segment first = work.segments().empty() ? Segment() : work.segments().front();
      return fmt::format("the responder refused to invalidate key {:#x} for this SEND of {} bytes{}",
                         work.immediate, work.length,
                         first.length == 0 ? "" : fmt::format(" from {:#x}", first.address));
    }
    return fmt::format("the responder refused access to {} bytes at {:#x} with key {:#x}", work.length,
                       work.remote_address, wire::raw(work.remote_key));
  });
  queue_pair.fail_send(status, now);
}

void finish_locally(QueuePair& queue_pair, Time now) {
  const Work& work = queue_pair.sends.front();
  if (work.status != Status::kSuccess) return queue_pair.fail_send(work.status, now);

  KeyTable& keys = queue_pair.device.keys;
  const bool binds = work.verb == Verb::kBindWindow;
  const Result<> done = binds ? keys.bind(work.binding(), queue_pair.spec.domain, queue_pair.number)
                              : keys.invalidate(Key(work.immediate), queue_pair.spec.domain);
  if (done) return queue_pair.complete_send(now);
  queue_pair.device.blame(queue_pair.number, [&] { return done.error().message; });
  queue_pair.fail_send(binds ? Status::kWindowBindError : Status::kLocalOperationError, now);
}

}  // namespace verbena::engine
