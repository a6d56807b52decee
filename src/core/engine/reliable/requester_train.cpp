// Short messages that wait together leave as one train, where the link takes trains.
#include "core/engine/reliable/requester.hpp"
#include "core/engine/transfer.hpp"
#include "core/wire/train.hpp"

namespace verbena::engine {
namespace {

/// For a longer message, the extra copy costs more than a packet of its own.
constexpr uint32_t kLongestCar = 512;
constexpr uint32_t kMaxTrainBytes = 16 << 10;
/// A poll that meets a train takes a receive for each car before the program can post another.
constexpr uint64_t kMaxCars = 32;

bool may_ride(const Work& work, uint32_t mtu) {
  return work.verb <= Verb::kSendImmediate && work.length <= std::min(kLongestCar, mtu) &&
         work.status == Status::kSuccess && (work.flags & kFence) == 0;
}

/// Returns its end. Null if the request has a fault, which it will meet again when it is sent alone.
std::byte* write_car(const QueuePair& queue_pair, const Work& work, std::byte* to) {
  wire::Packet packet;
  if (!build_burst(queue_pair, wire::Service::kReliable, work, 0, work.length, packet)) return nullptr;
  to = wire::start_car(packet, to);
  if (packet.payload == nullptr || !queue_pair.device.host.copy(to, packet.payload, packet.length)) {
    return nullptr;
  }
  return to + packet.length + wire::padding_for(packet.length);
}

}  // namespace

[[gnu::flatten]] bool Requester::send_train(PacketSink& sink, Time now) {
  SendQueue& sends = queue_pair_.sends;
  if (stream_.next != stream_.numbered || congestion_ || window_.limited() || !queue_pair_.has_waiting_send())
    return false;

  std::vector<std::byte>& cars = queue_pair_.device.train;
  cars.resize(kMaxTrainBytes + kLongestCar + wire::kMaxCarOverhead);
  const uint64_t end = position_ + std::min({sends.tail() - position_, send_limit() - stream_.next,
                                             uint64_t{sink.room_packets}, kMaxCars});
  std::byte* to = cars.data();
  uint64_t payload_bytes = 0;
  for (; position_ < end && to < &cars[kMaxTrainBytes]; ++position_) {
    Work& work = sends.at(position_);
    std::byte* after = may_ride(work, stream_.mtu) ? write_car(queue_pair_, work, to) : nullptr;
    if (after == nullptr) break;
    to = after;
    payload_bytes += work.length;
    number(work, 1);
  }
  if (stream_.next == stream_.numbered) return false;

  wire::Packet packet;
  queue_pair_.address(packet);
  packet.opcode = wire::Opcode::kTrain;
  packet.ack_request = true;
  packet.psn = Psn(stream_.next);
  packet.count = stream_.numbered - stream_.next;
  packet.length = to - cars.data();
  packet.payload = cars.data();
  sink.send(packet);
  queue_pair_.counters.bytes_sent += payload_bytes;
  since_ack_request_ = 0;
  advance(stream_.numbered, stream_.numbered_bytes, now);
  expect_answer(stream_.numbered - 1, true, now);
  return true;
}

}  // namespace verbena::engine
