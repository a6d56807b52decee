#include "core/multicast/burst_joiner.hpp"

namespace verbena::multicast {
namespace {

constexpr size_t kLongestJoinedBurst = 64 << 10;

bool is_joinable(const wire::Packet& packet) {
  return packet.count == 1 && packet.payload != nullptr && packet.length != 0 &&
         wire::info(packet.opcode).operation == wire::Operation::kWrite &&
         wire::service_of(packet.opcode) == wire::Service::kReliable;
}

}  // namespace

bool BurstJoiner::continues(const wire::Packet& packet) const {
  return !payload_.empty() && !wire::info(packet.opcode).has(wire::kFirst) &&
         packet.psn == burst_.psn + burst_.count && packet.length <= burst_.mtu &&
         packet.destination_qp == burst_.destination_qp && packet.source_qp == burst_.source_qp &&
         packet.path.source == burst_.path.source;
}

void BurstJoiner::add(const wire::Packet& packet) {
  if (!is_joinable(packet)) {
    flush();
    return deliver_(packet);
  }
  const wire::OpcodeInfo& opcode = wire::info(packet.opcode);
  if (continues(packet)) {
    burst_.opcode = wire::message_opcode(wire::Service::kReliable, wire::Operation::kWrite,
                                         wire::info(burst_.opcode).has(wire::kFirst), opcode.has(wire::kLast),
                                         opcode.traits & wire::kImmediate);
    ++burst_.count;
    burst_.immediate = packet.immediate;
    burst_.solicited = packet.solicited;
    burst_.ack_request |= packet.ack_request;
    burst_.congestion_experienced |= packet.congestion_experienced;
  } else {
    flush();
    burst_ = packet;
    burst_.mtu = packet.length;
  }
  payload_.insert(payload_.end(), packet.payload, packet.payload + packet.length);
  if (opcode.has(wire::kLast) || packet.length < burst_.mtu || payload_.size() >= kLongestJoinedBurst)
    flush();
}

void BurstJoiner::flush() {
  if (payload_.empty()) return;
  burst_.payload = payload_.data();
  burst_.length = payload_.size();
  deliver_(burst_);
  payload_.clear();
}

}  // namespace verbena::multicast
