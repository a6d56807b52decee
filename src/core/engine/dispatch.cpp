#include "core/engine/dispatch.hpp"

#include "core/engine/queue_pair.hpp"
#include "core/engine/stateless/roles.hpp"
#include "core/engine/stateless/server.hpp"

namespace verbena::engine {
namespace {

/// The bit of a partition key that tells full members, as we are, from limited ones.
constexpr uint16_t kFullMember = 0x8000;

QueuePairType type_for(wire::Opcode opcode) {
  switch (wire::service_of(opcode)) {
    case wire::Service::kUnreliable: return QueuePairType::kUc;
    case wire::Service::kDatagram: return QueuePairType::kUd;
    default: return QueuePairType::kRc;
  }
}

/// The queue pair, if it is ready for packets of this type from this address.
QueuePair* receiver(const Device& device, Qpn number, QueuePairType type, const wire::Address& source) {
  QueuePair* queue_pair = device.queue_pairs.find(number);
  if (queue_pair == nullptr || queue_pair->transport() == nullptr || queue_pair->spec.type != type)
    return nullptr;
  return type == QueuePairType::kUd || source == queue_pair->attributes.path.destination ? queue_pair
                                                                                         : nullptr;
}

void dispatch_management(Device& device, const wire::Packet& packet, Time now) {
  if (packet.queue_key != wire::kManagementQueueKey) {
    ++device.counters.wrong_queue_key;
    return;
  }
  const auto hello = wire::decode_hello(packet);
  if (!hello) return device.host.handle_management_datagram(packet);
  // A hello may well come before its target is ready. That is no error: the target will say its own.
  QueuePair* target = receiver(device, hello->target, QueuePairType::kRc, packet.path.source);
  if (target != nullptr && target->attributes.destination_qp == hello->sender) {
    target->peer_responder_resources = hello->responder_resources;
    stateless::deliver_hello(*target, *hello, now);
  }
}

/// Only what is surely a mistake: packets may rightly trail a queue pair that has failed or gone.
void explain_unclaimed(const Device& device, const wire::Packet& packet) {
  const QueuePair* queue_pair = device.queue_pairs.find(packet.destination_qp);
  if (queue_pair == nullptr || !wire::info(packet.opcode).is_request()) return;
  const State state = queue_pair->state();
  if (state == State::kReset || state == State::kError) return;
  device.explain_drop(queue_pair->number, [&] {
    const std::string dropped = "a packet from " + wire::to_string(packet.path.source) + " was dropped: ";
    if (state == State::kInit) return dropped + "the queue pair is in INIT, and receiving needs RTR";
    if (queue_pair->spec.type != type_for(packet.opcode)) return dropped + "the sender has another qp_type";
    return dropped + "grh.dgid is " + wire::to_string(queue_pair->attributes.path.destination);
  });
}

[[gnu::cold]] void dispatch_unclaimed(Device& device, const wire::Packet& packet, Time now) {
  const bool is_datagram = type_for(packet.opcode) == QueuePairType::kUd;
  if (is_datagram && packet.destination_qp == wire::kManagementQp)
    return dispatch_management(device, packet, now);
  if (is_datagram && packet.destination_qp == wire::kMulticastQp) {
    for (const Qpn member : device.groups.members(packet.path.destination)) {
      QueuePair* queue_pair = receiver(device, member, QueuePairType::kUd, packet.path.source);
      if (queue_pair != nullptr) queue_pair->transport()->handle_packet(packet, now);
    }
    return;
  }
  if (device.time_wait.answer(packet, now)) return;
  device.counters.unknown_queue_pair += packet.count;
  if (wire::info(packet.opcode).has(wire::kFirst)) explain_unclaimed(device, packet);
}

void dispatch_stateless(Device& device, const wire::Packet& packet, Time now) {
  if (packet.opcode == stateless::kPut || packet.opcode == stateless::kGet) {
    if (device.stateless_server) return device.stateless_server->handle_request(packet);
    ++device.counters.wrong_tokens;
    return;
  }
  QueuePair* queue_pair = receiver(device, packet.destination_qp, QueuePairType::kRc, packet.path.source);
  if (queue_pair == nullptr) return dispatch_unclaimed(device, packet, now);
  stateless::deliver(*queue_pair, packet, now);
}

/// Gives how many packets of the batch it has dealt with.
size_t dispatch_some(Device& device, wire::Batch batch, Time now) {
  const wire::Packet& packet = batch.front();
  if (!wire::is_well_formed(packet)) [[unlikely]] {
    ++device.counters.malformed_packets;
  } else if ((packet.partition_key | kFullMember) != wire::kDefaultPartitionKey) [[unlikely]] {
    ++device.counters.wrong_partition_key;
  } else if (wire::info(packet.opcode).operation == wire::Operation::kStateless) [[unlikely]] {
    dispatch_stateless(device, packet, now);
  } else if (QueuePair* queue_pair =
                 receiver(device, packet.destination_qp, type_for(packet.opcode), packet.path.source)) {
    return queue_pair->transport()->handle_batch(batch, now);
  } else {
    dispatch_unclaimed(device, packet, now);
  }
  return 1;
}

}  // namespace

void dispatch(Device& device, wire::Batch batch, Time now) {
  while (!batch.empty()) batch = batch.subspan(dispatch_some(device, batch, now));
}

}  // namespace verbena::engine
