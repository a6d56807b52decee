#include "nic/link/shm/outbound.hpp"

#include "nic/link/rendezvous.hpp"

namespace verbena::nic::link::shm {
namespace {

/// Longer than a busy machine keeps a process waiting.
constexpr Duration kPatience = std::chrono::milliseconds(500);
/// Kept from the engine, for management datagrams, which cannot wait for room.
constexpr uint32_t kSpareRecords = 64;
/// What one begin() allows: a few bursts, or many short packets.
constexpr uint32_t kPacketsAtOnce = 256;

}  // namespace

Result<> Outbound::connect() {
  if (ring_) return {};
  auto socket = dial_slot(slot_);
  if (!socket) return failure_of(socket);
  const auto file = os::make_sealed_file("verbena-ring", sizeof(RingMemory));
  if (!file) return failure_of(file);
  auto mapping = os::map_sealed_file(*file, sizeof(RingMemory));
  if (!mapping) return failure_of(mapping);
  auto& memory = *static_cast<RingMemory*>(mapping->get());
  const RingWriter writer(memory);
  if (auto sent = send_errand(*socket, Errand::kRing, *file); !sent) return sent;
  if (auto added = poller_.add(*socket, *this); !added) return added;
  ring_.emplace(Attachment{std::move(*socket), std::move(*mapping), memory, writer});
  explained_.clear();
  return {};
}

void Outbound::handle_input() {
  if (!ring_ || clear_doorbells(ring_->socket)) return;
  poller_.remove(ring_->socket);
  ring_.reset();
  give_up_at_ = kNever;
  stuck_ = false;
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
    if (const auto connected = connect(); !connected) explain_once(connected.error().message);
    return;
  }
  if (give_up_at_ == kNever) give_up_at_ = now + kPatience;
  stuck_ = now >= give_up_at_;
  if (stuck_) return explain_once("the process takes no packets; it may be stopped");
  room_packets = 0;
}

bool Outbound::send(const wire::Packet& packet) {
  room_packets -= std::min(room_packets, packet.count);
  if (!ring_ || stuck_ || !ring_->writer.has_room(0)) [[unlikely]] {
    counters_.packets_undeliverable += packet.count;
    return true;
  }
  RingWriter& writer = ring_->writer;
  if (!writer.write(packet)) return false;
  counters_.shm_packets_sent += packet.count;
  if (!writer.has_room(kSpareRecords)) room_packets = 0;
  return true;
}

void Outbound::flush() {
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
