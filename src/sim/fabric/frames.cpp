#include "sim/fabric/frames.hpp"

#include <algorithm>

namespace verbena::sim {

Frames::Frames(const Scenario& scenario)
    : telemetry_(congestion_needs(scenario).telemetry), sizes_(scenario) {}

void Frames::attach_payload(PacketBuffer& buffer) {
  wire::Packet& packet = buffer.packet;
  if (!buffer.payload) buffer.payload = std::make_unique<std::vector<std::byte>>();
  buffer.payload->assign(packet.payload, packet.payload + packet.length);
  packet.payload = buffer.payload->data();
}

bool Frames::attach_telemetry(PacketBuffer& buffer) const {
  const wire::Telemetry* given = buffer.packet.telemetry;
  const wire::OpcodeInfo& opcode = wire::info(buffer.packet.opcode);
  // Answers carry their request's record back unchanged.
  const bool collects =
      telemetry_ && (opcode.is_request() || (given == nullptr && opcode.has(wire::kPayload)));
  if (given == nullptr && !collects) return false;

  if (!buffer.telemetry) buffer.telemetry = std::make_unique<wire::Telemetry>();
  buffer.telemetry->hop_count = given != nullptr ? given->hop_count : 0;
  if (given != nullptr) std::copy_n(given->hops.begin(), given->hop_count, buffer.telemetry->hops.begin());
  buffer.packet.telemetry = buffer.telemetry.get();
  return collects;
}

void Frames::trim(Frame& frame) {
  wire::Packet& packet = frame.buffer->packet;
  frame.priority = 0;
  if (packet.length == 0 || packet.trimmed) return;
  ++totals_.trimmed;
  packet.trimmed = true;
  packet.payload = nullptr;
  frame.bytes = sizes_.bytes(packet.opcode, 0);
}

void Frames::drop(Frame frame, uint64_t PacketTotals::*cause) {
  ++(totals_.*cause);
  buffers_.give_back(*frame.buffer);
}

}  // namespace verbena::sim
