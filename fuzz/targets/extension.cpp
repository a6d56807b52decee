// Our additions to the wire: hellos, selective NAKs and stateless packets, damaged between two working
// engines.
#include "core/wire/stateless.hpp"
#include "traffic.hpp"

namespace verbena::fuzz {

void run(Input& input) {
  std::vector<std::byte> payload;
  run_traffic(input, [&](wire::Packet& packet) {
    const bool has_message =
        packet.destination_qp == wire::kManagementQp || wire::stateless::is_control(packet.opcode);
    if (has_message && input.below(4) != 0) {
      payload.assign(packet.payload, packet.payload + packet.length);
      if (input.below(4) == 3) payload.resize(input.below(256));
      input.patch(payload);
      packet.payload = payload.data();
      packet.length = payload.size();
      return true;
    }
    if (input.flag()) {
      packet.opcode = wire::Opcode(static_cast<uint8_t>(wire::Opcode::kSelectiveNak) + input.below(16));
      if (!wire::info(packet.opcode).has(wire::kPayload)) packet.length = 0;
    }
    packet.psn = packet.psn + static_cast<int8_t>(input.below(256));
    input.patch(std::as_writable_bytes(std::span(packet.words)));
    input.patch(std::as_writable_bytes(std::span(&packet.immediate, 1)));
    return true;
  });
}

}  // namespace verbena::fuzz
