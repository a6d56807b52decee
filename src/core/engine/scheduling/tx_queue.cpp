#include "core/engine/scheduling/tx_queue.hpp"

#include <bit>

namespace verbena::engine {
namespace {

constexpr size_t kMaxControlPackets = 1 << 16;
constexpr size_t kMaxControlPayloads = 1 << 12;

}  // namespace

wire::Packet& TxQueue::append_control() {
  while (control_.size() == kMaxControlPackets || payloads_.size() == kMaxControlPayloads) pop_control();
  mark_busy();
  wire::Packet& packet = control_.append();
  packet = {};
  return packet;
}

void TxQueue::attach_telemetry(const wire::Telemetry& telemetry) {
  wire::Telemetry& copy = telemetry_.append();
  copy.hop_count = std::min(telemetry.hop_count, wire::Telemetry::kMaxHops);
  std::copy_n(telemetry.hops.begin(), copy.hop_count, copy.hops.begin());
  // Until it leaves, the pointer only says that there is one: the ring may move.
  control_.back().telemetry = &copy;
}

std::byte* TxQueue::attach_payload(uint32_t length) {
  if (length == 0) return nullptr;
  std::vector<std::byte>& buffer = payloads_.append();
  buffer.resize(length);
  control_.back().payload = buffer.data();
  control_.back().length = length;
  return buffer.data();
}

void TxQueue::pop_control() {
  if (control_.front().payload != nullptr) payloads_.pop_front();
  if (control_.front().telemetry != nullptr) telemetry_.pop_front();
  control_.pop_front();
}

Turn TxQueue::give_turn(Sender& sender, PacketSink& sink, Time now) const {
  const uint32_t room_at_end = sink.room_packets - std::min(sink.room_packets, config.batch_packets);
  for (;;) {
    const Turn turn = sender.take_turn(sink, now);
    if (config.batch_packets == 1 || turn != Turn::kMore || !sender.alone() ||
        sink.room_packets <= room_at_end || sink.room_bytes == 0) {
      return turn;
    }
  }
}

void TxQueue::transmit(PacketSink& sink, Arbitration arbitration, Time now) {
  while (sink.room_packets > 0) {
    if (!control_.empty()) {
      wire::Packet& packet = control_.front();
      if (packet.telemetry != nullptr) packet.telemetry = &telemetry_.front();
      sink.send(packet);
      pop_control();
      continue;
    }
    Link& queue = starved_may_go() ? starved_ : ready_;
    if (queue.alone() || sink.room_bytes == 0) break;
    auto& sender = static_cast<Sender&>(queue.next());
    sender.unlink();
    const Turn turn = give_turn(sender, sink, now);
    if (turn == Turn::kIdle || !sender.alone()) continue;
    if (turn == Turn::kNeedsWindow) {
      sender.link_before(starved_);
    } else if (turn == Turn::kMidMessage && arbitration == Arbitration::kEachMessage) {
      sender.link_before(ready_.next());
    } else {
      sender.link_before(ready_);
    }
  }
  busy_ = (busy_ & ~bit_) | (has_packets() ? bit_ : 0);
}

TxQueue& TxQueues::create(TxQueueId id) {
  const auto index = static_cast<size_t>(id);
  if (index >= tx_queues_.size()) tx_queues_.resize(index + 1);
  while (busy_.size() <= index / 64) busy_.push_back(std::make_unique<uint64_t>());
  tx_queues_[index] = std::make_unique<TxQueue>(id, *busy_[index / 64]);
  return *tx_queues_[index];
}

std::span<const TxQueueId> TxQueues::busy() {
  reported_.clear();
  for (size_t word = 0; word < busy_.size(); ++word) {
    for (uint64_t bits = *busy_[word]; bits != 0; bits &= bits - 1) {
      const size_t index = 64 * word + std::countr_zero(bits);
      if (tx_queues_[index]->has_packets()) {
        reported_.push_back(static_cast<TxQueueId>(index));
      } else {
        *busy_[word] &= ~(uint64_t{1} << index % 64);
      }
    }
  }
  return reported_;
}

}  // namespace verbena::engine
