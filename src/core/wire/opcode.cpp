#include "core/wire/opcode.hpp"

namespace verbena::wire {
namespace {

constexpr OpcodeInfo describe(Operation operation, unsigned traits, uint8_t words = 0) {
  OpcodeInfo entry{operation, words, static_cast<uint16_t>(traits)};
  entry.header_bytes = kBaseHeaderBytes + 8 * entry.has(kDeth) + 16 * entry.has(kReth) +
                       12 * entry.has(kAtomicTarget) + 4 * entry.has(kAeth) + 8 * words +
                       4 * entry.has(kImmediate | kInvalidate);
  return entry;
}

constexpr std::array<OpcodeInfo, 256> make_opcode_table() {
  using enum Operation;
  constexpr unsigned kOnly = kFirst | kLast;
  std::array<OpcodeInfo, 256> table{};
  const auto row = [&](Opcode opcode) -> OpcodeInfo& { return table[static_cast<uint8_t>(opcode)]; };

  row(Opcode::kSendFirst) = describe(kSend, kPayload | kFirst);
  row(Opcode::kSendMiddle) = describe(kSend, kPayload);
  row(Opcode::kSendLast) = describe(kSend, kPayload | kLast);
  row(Opcode::kSendLastImmediate) = describe(kSend, kPayload | kLast | kImmediate);
  row(Opcode::kSendOnly) = describe(kSend, kPayload | kOnly);
  row(Opcode::kSendOnlyImmediate) = describe(kSend, kPayload | kOnly | kImmediate);
  row(Opcode::kWriteFirst) = describe(kWrite, kPayload | kFirst | kReth);
  row(Opcode::kWriteMiddle) = describe(kWrite, kPayload);
  row(Opcode::kWriteLast) = describe(kWrite, kPayload | kLast);
  row(Opcode::kWriteLastImmediate) = describe(kWrite, kPayload | kLast | kImmediate);
  row(Opcode::kWriteOnly) = describe(kWrite, kPayload | kOnly | kReth);
  row(Opcode::kWriteOnlyImmediate) = describe(kWrite, kPayload | kOnly | kReth | kImmediate);
  // UC has the rows so far, and no others.
  for (unsigned code = 0; code <= static_cast<unsigned>(Opcode::kWriteOnlyImmediate); ++code) {
    table[code | static_cast<unsigned>(Service::kUnreliable)] = table[code];
  }

  row(Opcode::kReadRequest) = describe(kReadRequest, kOnly | kReth);
  row(Opcode::kReadResponseFirst) = describe(kReadResponse, kPayload | kFirst | kAeth);
  row(Opcode::kReadResponseMiddle) = describe(kReadResponse, kPayload);
  row(Opcode::kReadResponseLast) = describe(kReadResponse, kPayload | kLast | kAeth);
  row(Opcode::kReadResponseOnly) = describe(kReadResponse, kPayload | kOnly | kAeth);
  row(Opcode::kAcknowledge) = describe(kAcknowledge, kOnly | kAeth);
  row(Opcode::kAtomicAcknowledge) = describe(kAtomicAcknowledge, kOnly | kAeth, 1);
  row(Opcode::kCompareSwap) = describe(kCompareSwap, kOnly | kAtomicTarget, 2);
  row(Opcode::kFetchAdd) = describe(kFetchAdd, kOnly | kAtomicTarget, 2);
  row(Opcode::kSendLastInvalidate) = describe(kSend, kPayload | kLast | kInvalidate);
  row(Opcode::kSendOnlyInvalidate) = describe(kSend, kPayload | kOnly | kInvalidate);
  row(Opcode::kAtomicWrite) = describe(kAtomicWrite, kPayload | kOnly | kReth);

  row(Opcode::kDatagram) = describe(kSend, kPayload | kOnly | kDeth);
  row(Opcode::kDatagramImmediate) = describe(kSend, kPayload | kOnly | kDeth | kImmediate);
  row(Opcode::kCongestionNotification) = describe(kCongestionNotification, kOnly, 2);

  row(Opcode::kSelectiveNak) = describe(kSelectiveNak, kOnly | kAeth, 4);
  for (auto code = static_cast<unsigned>(Opcode::kStatelessFirst);
       code <= static_cast<unsigned>(Opcode::kStatelessLast); ++code) {
    table[code] = describe(kStateless, kPayload | kOnly | kReth | kImmediate, 4);
  }
  return table;
}

}  // namespace

constinit const std::array<OpcodeInfo, 256> kOpcodeTable = make_opcode_table();

}  // namespace verbena::wire
