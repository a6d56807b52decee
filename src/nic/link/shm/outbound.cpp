#include "nic/link/shm/outbound.hpp"

#include "os/clock.hpp"

namespace verbena::nic::link::shm {
namespace {

/// Longer than a busy machine keeps a process waiting.
constexpr Duration kPatience = std::chrono::milliseconds(500);
/// Kept from the engine, for management datagrams, which cannot wait for room.
constexpr uint32_t kSpareRecords = 64;
/// What one begin() allows: a few bursts, or many short packets.
constexpr uint32_t kPacketsAtOnce = 256;
/// After so long a pause nothing is on the detour that a ring could overtake, so one is tried again.
constexpr Duration kDetourLasts = std::chrono::seconds(1);

}  // namespace

Result<> Outbound::connect(Time now) {
  if (ring_ || (detoured_at_ && now < *detoured_at_ + kDetourLasts)) return {};
  detoured_at_.reset();
  const bool has_detour = detour_ != nullptr && detour_->reaches(slot_);
  const Result<> made = make_ring(has_detour);
  return made || !has_detour ? made : take_detour(made.error().message, now);
}

Result<> Outbound::take_detour(const std::string& cause, Time now) {
  if (std::exchange(explained_, cause) != cause) {
    receiver_.explain(
        fmt::format("packets to queue pairs {:#04x}xxxx on this host go over UDP: {}", slot_, cause));
  }
  return detour_->open_to(slot_).map([&] { detoured_at_ = now; });
}

Result<> Outbound::make_ring(bool has_detour) {
  auto socket = dial_slot(slot_, &own_);
  if (!socket) return failure_of(socket);
  if (has_detour && os::is_among_last(*socket))
    return refuse(EMFILE, "this process has few descriptors left");
  const auto file = os::make_sealed_file("verbena-ring", sizeof(RingMemory));
  if (!file) return failure_of(file);
  auto mapping = os::map_sealed_file(*file, sizeof(RingMemory));
  if (!mapping) return failure_of(mapping);
  auto& memory = *static_cast<RingMemory*>(mapping->get());
  const RingWriter writer(memory);
  if (auto sent = send_errand(*socket, has_detour ? Errand::kRingOrUdp : Errand::kRing, *file); !sent)
    return sent;
  if (auto added = poller_.add(*socket, *this); !added) return added;
  ring_.emplace(Attachment{std::move(*socket), std::move(*mapping), memory, writer});
  explained_.clear();
  return {};
}

void Outbound::handle_input() {
  const CallState state = ring_ ? clear_doorbells(ring_->socket) : CallState::kOpen;
  if (state == CallState::kOpen) return;
  if (state == CallState::kRefused && detour_ != nullptr &&
      take_detour("that process can take no ring", os::now())) {
    resend_by_detour();
  }
  poller_.remove(ring_->socket);
  ring_.reset();
  give_up_at_ = kNever;
  stuck_ = false;
}

void Outbound::resend_by_detour() {
  ring_->writer.publish();
  RingReader unread(ring_->memory);
  for (wire::Batch batch; !(batch = unread.read()).empty();) {
    counters_.shm_packets_sent -= wire::packets_in(batch);
    for (const wire::Packet& packet : batch) {
      for (uint32_t index = 0; index < packet.count; ++index) {
        detour_->begin(*detoured_at_);
        detour_->send(wire::slice(packet, index));
        detour_->flush();
      }
    }
    unread.release();
  }
}

void Outbound::begin(Time now) {
  room_packets = kPacketsAtOnce;
  room_bytes = kMaxBurstBytes;
  if (!ring_ || !ring_->writer.has_room(kSpareRecords)) [[unlikely]] {
    return begin_without_room(now);
  }
  give_up_at_ = kNever;
  stuck_ = false;
}

void Outbound::begin_without_room(Time now) {
  if (!ring_) {
    if (const auto connected = connect(now); !connected) explain_once(connected.error().message);
    if (!detoured_at_) return;
    detoured_at_ = now;
    detour_->begin(now);
    return take_room_of(*detour_);
  }
  if (give_up_at_ == kNever) give_up_at_ = now + kPatience;
  stuck_ = now >= give_up_at_;
  if (stuck_) return explain_once("the process takes no packets; it may be stopped");
  // Acknowledgements may take half of the spare room.
  room_packets = ring_->writer.has_room(kSpareRecords / 2) ? 1 : 0;
  room_bytes = 0;
}

size_t Outbound::send_batch(wire::Batch batch) {
  if (!ring_ || stuck_ || !ring_->writer.has_room(0)) [[unlikely]] {
    return send_without_room(batch);
  }
  RingWriter& writer = ring_->writer;
  size_t sent = 0;
  bool has_room = true;
  for (size_t written = 1; written != 0 && sent < batch.size() && has_room; sent += written) {
    written = writer.write(batch.subspan(sent));
    has_room = writer.has_room(kSpareRecords);
  }
  const uint64_t packets = wire::packets_in(batch.first(sent));
  counters_.shm_packets_sent += packets;
  room_packets -= has_room ? std::min<uint64_t>(room_packets, packets) : room_packets;
  return sent;
}

size_t Outbound::send_without_room(wire::Batch batch) {
  if (detoured_at_) {
    const size_t sent = detour_->send_batch(batch);
    take_room_of(*detour_);
    return sent;
  }
  room_packets -= std::min<uint64_t>(room_packets, wire::packets_in(batch));
  overruns_ += ring_.has_value();
  counters_.packets_undeliverable += wire::packets_in(batch);
  return batch.size();
}

void Outbound::flush() {
  if (detoured_at_) [[unlikely]] {
    return detour_->flush();
  }
  if (ring_ && ring_->writer.publish() && take_request(ring_->memory.reader_sleeps))
    ring_doorbell(ring_->socket);
}

void Outbound::handle_timer(Time now) {
  // A full ring is looked at again, in case no sender does.
  if (now >= next_deadline()) begin(now);
}

void Outbound::watch_for_room() {
  if (ring_ && next_deadline() != kNever) ring_->memory.writer_waits = 1;
}

void Outbound::explain_once(const std::string& cause) {
  if (std::exchange(explained_, cause) == cause) return;
  receiver_.explain(
      fmt::format("packets to queue pairs {:#04x}xxxx on this host are lost: {}", slot_, cause));
}

}  // namespace verbena::nic::link::shm
