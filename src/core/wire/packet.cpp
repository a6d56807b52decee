#include "core/wire/packet.hpp"

namespace verbena::wire {

Packet slice(const Packet& burst, uint32_t index, uint32_t count) {
  Packet part = burst;
  if (count == burst.count) return part;

  const OpcodeInfo& whole = info(burst.opcode);
  const bool at_end = index + count == burst.count;
  const uint32_t offset = index * burst.mtu;
  part.opcode = message_opcode(service_of(burst.opcode), whole.operation, index == 0 && whole.has(kFirst),
                               at_end && whole.has(kLast), whole.traits & (kImmediate | kInvalidate));
  part.psn = burst.psn + index;
  part.count = count;
  part.length = at_end ? burst.length - offset : count * burst.mtu;
  if (burst.payload != nullptr) part.payload += offset;
  part.ack_request &= at_end;
  part.solicited &= at_end;
  return part;
}

}  // namespace verbena::wire
