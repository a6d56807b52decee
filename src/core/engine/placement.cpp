#include "core/engine/placement.hpp"

#include <cstring>

#include "core/engine/transfer.hpp"

namespace verbena::engine {

using wire::Operation;
using wire::Syndrome;

Syndrome syndrome_of(Outcome failure) {
  if (failure == Outcome::kAccessError || failure == Outcome::kReceiveDenied)
    return Syndrome::kRemoteAccessError;
  return failure == Outcome::kReceiveBroken ? Syndrome::kRemoteOperationError : Syndrome::kInvalidRequest;
}

std::optional<EventType> event_of(Outcome failure) {
  // An error that a completion has reported raises no event.
  if (failure == Outcome::kAccessError) return EventType::kQueuePairAccessError;
  if (failure == Outcome::kInvalidRequest) return EventType::kQueuePairRequestError;
  return std::nullopt;
}

Status status_of(Syndrome fatal_nak) {
  switch (fatal_nak) {
    case Syndrome::kInvalidRequest: return Status::kRemoteInvalidRequest;
    case Syndrome::kRemoteAccessError: return Status::kRemoteAccessError;
    case Syndrome::kRemoteOperationError: return Status::kRemoteOperationError;
    default: return Status::kBadResponse;
  }
}

Outcome reject_request(const QueuePair& queue_pair, const char* cause) {
  ++queue_pair.device.counters.invalid_requests;
  queue_pair.device.explain(queue_pair.number, [&] { return fmt::format("the peer's request {}", cause); });
  return Outcome::kInvalidRequest;
}

namespace {

Outcome count_access_error(const QueuePair& queue_pair) {
  ++queue_pair.device.counters.access_errors;
  return Outcome::kAccessError;
}

Outcome reject_without_resources(const QueuePair& queue_pair) {
  return reject_request(queue_pair, "is a READ or an atomic operation, and max_dest_rd_atomic is 0");
}

}  // namespace

Outcome check_remote_access(const QueuePair& queue_pair, Key key, uint64_t address, uint64_t length,
                            uint32_t right) {
  if ((queue_pair.attributes.access & right) == 0) [[unlikely]] {
    return reject_request(queue_pair,
                          right == kRemoteWrite  ? "needs IBV_ACCESS_REMOTE_WRITE in qp_access_flags"
                          : right == kRemoteRead ? "needs IBV_ACCESS_REMOTE_READ in qp_access_flags"
                                                 : "needs IBV_ACCESS_REMOTE_ATOMIC in qp_access_flags");
  }
  if (length > kMaxMessageBytes) return reject_request(queue_pair, "is longer than 2 GiB");
  // The key of an empty READ or WRITE is not looked at.
  if (length == 0 || locate(queue_pair.device, queue_pair.access_to(key, address, length, right))) {
    return Outcome::kDone;
  }
  return count_access_error(queue_pair);
}

Outcome check_read(const QueuePair& queue_pair, Key key, uint64_t address, uint64_t length) {
  if (queue_pair.attributes.responder_resources == 0) return reject_without_resources(queue_pair);
  return check_remote_access(queue_pair, key, address, length, kRemoteRead);
}

Outcome invalidate_for_peer(const QueuePair& queue_pair, Key key) {
  const Result<> done = queue_pair.device.keys.invalidate(key, queue_pair.spec.domain);
  if (done) return Outcome::kDone;
  queue_pair.device.explain(queue_pair.number, [&] { return done.error().message; });
  return count_access_error(queue_pair);
}

Outcome run_atomic(const QueuePair& queue_pair, const wire::Packet& request, uint64_t& original) {
  const Operation operation = wire::info(request.opcode).operation;
  const bool writes = operation == Operation::kAtomicWrite;
  if (!writes && queue_pair.attributes.responder_resources == 0) return reject_without_resources(queue_pair);
  if (writes && (request.length != sizeof original || request.dma_length != sizeof original)) {
    return reject_request(queue_pair, "is an atomic write of other than 8 bytes");
  }
  if (request.remote_address % sizeof original != 0) {
    return reject_request(queue_pair, "is an atomic operation on an address that is not a multiple of 8");
  }
  const MemoryAccess access = queue_pair.access_to(request.remote_key, request.remote_address,
                                                   sizeof original, writes ? kRemoteWrite : kRemoteAtomic);
  const Outcome allowed =
      check_remote_access(queue_pair, access.key, access.address, access.length, access.rights);
  if (allowed != Outcome::kDone) return allowed;

  original = 0;
  const Device& device = queue_pair.device;
  std::byte* bytes = device.keys.locate(access).bytes;
  if (bytes == nullptr) return Outcome::kDone;
  if (reinterpret_cast<uintptr_t>(bytes) % sizeof original != 0) {
    return reject_request(queue_pair, "is an atomic operation on memory that is not aligned to 8 bytes");
  }
  auto* target = reinterpret_cast<uint64_t*>(bytes);
  std::optional<uint64_t> found = 0;
  if (operation == Operation::kFetchAdd) {
    found = device.host.fetch_add(target, request.words[0]);
  } else if (operation == Operation::kCompareSwap) {
    found = device.host.compare_swap(target, request.words[1], request.words[0]);
  } else if (request.payload != nullptr) {
    // A copy might tear, so swap until the guess is right.
    uint64_t value = 0;
    std::memcpy(&value, request.payload, sizeof value);
    while ((found = device.host.compare_swap(target, original, value)) && *found != original)
      original = *found;
  }
  if (!found) {
    explain_access(device, access);
    return count_access_error(queue_pair);
  }
  original = *found;
  return Outcome::kDone;
}

Outcome Placement::place(const wire::Packet& packet, Time now) {
  const wire::OpcodeInfo& opcode = wire::info(packet.opcode);
  Outcome outcome = check_shape(packet, opcode);
  if (outcome != Outcome::kDone) return outcome;

  if (opcode.has(wire::kFirst)) offset_ = 0;
  const bool had_receive = has_receive_;
  outcome = opcode.operation == Operation::kSend ? place_send(packet, opcode, now)
                                                 : place_write(packet, opcode, now);
  if (has_receive_ && !had_receive) {
    kept_segments_.assign(receive_.segments.begin(), receive_.segments.end());
    receive_.segments = kept_segments_;
  }
  if (outcome != Outcome::kDone) return outcome;
  queue_pair_.counters.bytes_received += packet.length;
  operation_ = opcode.has(wire::kLast) ? Operation::kInvalid : opcode.operation;
  return outcome;
}

Outcome Placement::check_shape(const wire::Packet& packet, const wire::OpcodeInfo& opcode) const {
  if (operation_ != (opcode.has(wire::kFirst) ? Operation::kInvalid : opcode.operation)) {
    return reject_request(queue_pair_, "has an opcode that cannot follow the one before");
  }
  const uint32_t mtu = queue_pair_.attributes.mtu;
  const uint64_t full = uint64_t{packet.count} * mtu;
  const bool fits = opcode.has(wire::kLast)
                        ? packet.length <= full && (packet.length > 0 || opcode.has(wire::kFirst))
                        : packet.length == full;
  if (!fits || (packet.count > 1 && packet.mtu != mtu)) {
    return reject_request(queue_pair_, "has a packet of the wrong size; both ends need the same path_mtu");
  }
  return Outcome::kDone;
}

bool Placement::claim_receive() {
  if (has_receive_) return true;
  if (queue_pair_.receives().empty()) return false;
  receive_ = queue_pair_.take_receive();
  has_receive_ = true;
  return true;
}

Outcome Placement::place_send(const wire::Packet& packet, const wire::OpcodeInfo& opcode, Time now) {
  if (!claim_receive()) return Outcome::kNotReady;
  if (offset_ + packet.length > kMaxMessageBytes) return reject_request(queue_pair_, "is longer than 2 GiB");
  const Status status = scatter(queue_pair_, queue_pair_.receives().domain(), receive_.segments, offset_,
                                packet.payload, packet.length);
  if (status != Status::kSuccess) [[unlikely]] {
    complete(CompletionKind::kReceive, status, packet, now);
    return status == Status::kLocalLengthError ? Outcome::kReceiveTooShort : Outcome::kReceiveBroken;
  }
  offset_ += packet.length;
  if (opcode.has(wire::kInvalidate)) [[unlikely]] {
    const Outcome invalidated = invalidate_for_peer(queue_pair_, Key(packet.immediate));
    if (invalidated != Outcome::kDone) return invalidated;
  }
  if (opcode.has(wire::kLast)) complete(CompletionKind::kReceive, status, packet, now);
  return Outcome::kDone;
}

Outcome Placement::place_write(const wire::Packet& packet, const wire::OpcodeInfo& opcode, Time now) {
  if (opcode.has(wire::kFirst)) {
    write_key_ = packet.remote_key;
    write_address_ = packet.remote_address;
    write_length_ = packet.dma_length;
    const Outcome allowed =
        check_remote_access(queue_pair_, write_key_, write_address_, write_length_, kRemoteWrite);
    if (allowed != Outcome::kDone) return refuse_write(allowed, packet, now);
  }
  const uint64_t end = offset_ + packet.length;
  if (opcode.has(wire::kLast) ? end != write_length_ : end >= write_length_) {
    return reject_request(queue_pair_, "is a WRITE whose packets do not add up to its length");
  }
  if (opcode.has(wire::kImmediate) && !claim_receive()) return Outcome::kNotReady;
  const MemoryAccess access =
      queue_pair_.access_to(write_key_, write_address_ + offset_, packet.length, kRemoteWrite);
  if (packet.length > 0 && !store(queue_pair_.device, access, packet.payload))
    return refuse_write(count_access_error(queue_pair_), packet, now);
  offset_ = end;
  if (opcode.has(wire::kImmediate))
    complete(CompletionKind::kReceiveWriteImmediate, Status::kSuccess, packet, now);
  return Outcome::kDone;
}

Outcome Placement::refuse_write(Outcome failure, const wire::Packet& packet, Time now) {
  // Only a message's last packet tells of immediate data. UC drops the message, and keeps its receive.
  if (failure != Outcome::kAccessError || !wire::info(packet.opcode).has(wire::kImmediate) ||
      queue_pair_.spec.type != QueuePairType::kRc || !claim_receive()) {
    return failure;
  }
  complete(CompletionKind::kReceiveWriteImmediate, Status::kLocalAccessError, packet, now);
  return Outcome::kReceiveDenied;
}

void Placement::complete(CompletionKind kind, Status status, const wire::Packet& packet, Time now) {
  const wire::OpcodeInfo& opcode = wire::info(packet.opcode);
  has_receive_ = false;
  Completion completion{.id = receive_.id,
                        .status = status,
                        .kind = kind,
                        .length = static_cast<uint32_t>(offset_),
                        .source_qp = queue_pair_.attributes.destination_qp};
  if (opcode.has(wire::kImmediate | wire::kInvalidate)) {
    completion.flags = opcode.has(wire::kImmediate) ? kWithImmediate : kWithInvalidate;
    completion.immediate = packet.immediate;
  }
  queue_pair_.complete_receive(completion, packet.solicited, now);
}

void Placement::stop(Time now) {
  if (std::exchange(has_receive_, false) && queue_pair_.state() == State::kError) {
    queue_pair_.flush_receive(receive_.id, now);
  }
}

}  // namespace verbena::engine
