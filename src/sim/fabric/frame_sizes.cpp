#include "sim/fabric/frame_sizes.hpp"

namespace verbena::sim {
namespace {

uint32_t transport_bytes(const Framing& framing, const wire::OpcodeInfo& opcode) {
  if (opcode.operation == wire::Operation::kStateless && framing.stateless_transport_bytes) {
    return *framing.stateless_transport_bytes;
  }
  const auto& fixed = opcode.has(wire::kPayload) ? framing.data_transport_bytes : framing.ack_transport_bytes;
  return fixed.value_or(opcode.header_bytes);
}

}  // namespace

FrameSizes::FrameSizes(const Scenario& scenario) : smallest_(scenario.framing.min_frame_bytes) {
  const Framing& framing = scenario.framing;
  const uint32_t common =
      framing.header_bytes + framing.telemetry_bytes.value_or(congestion_needs(scenario).header_bytes);
  for (size_t code = 0; code < overheads_.size(); ++code) {
    const wire::OpcodeInfo& opcode = wire::kOpcodeTable[code];
    overheads_[code] = common + transport_bytes(framing, opcode);
  }
  largest_ =
      std::max(smallest_, *std::max_element(overheads_.begin(), overheads_.end()) + scenario.transport.mtu);
}

}  // namespace verbena::sim
