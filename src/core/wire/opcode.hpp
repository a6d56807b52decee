#pragma once

#include <array>
#include <cstdint>

namespace verbena::wire {

/// The first byte of the base transport header. A UC or UD opcode is its RC twin with the service's top bits.
enum class Opcode : uint8_t {
  kSendFirst = 0x00,
  kSendMiddle,
  kSendLast,
  kSendLastImmediate,
  kSendOnly,
  kSendOnlyImmediate,
  kWriteFirst,
  kWriteMiddle,
  kWriteLast,
  kWriteLastImmediate,
  kWriteOnly,
  kWriteOnlyImmediate,
  kReadRequest,
  kReadResponseFirst,
  kReadResponseMiddle,
  kReadResponseLast,
  kReadResponseOnly,
  kAcknowledge,
  kAtomicAcknowledge,
  kCompareSwap,
  kFetchAdd,
  kSendLastInvalidate = 0x16,
  kSendOnlyInvalidate,
  kAtomicWrite = 0x1d,
  kDatagram = 0x64,
  kDatagramImmediate,
  kCongestionNotification = 0x81,
  // The manufacturer's range: sent only to a peer that has answered our hello.
  kSelectiveNak = 0xc0,
  kStatelessFirst = 0xc8,
  kStatelessLast = 0xcf,
};

enum class Service : uint8_t { kReliable = 0x00, kUnreliable = 0x20, kDatagram = 0x60 };

enum class Operation : uint8_t {
  kInvalid,
  kSend,
  kWrite,
  kReadRequest,
  kCompareSwap,
  kFetchAdd,
  kAtomicWrite,
  kReadResponse,
  kAcknowledge,
  kAtomicAcknowledge,
  kSelectiveNak,
  kCongestionNotification,
  kStateless,
};

/// What an opcode's packets carry after the base header, in wire order, and where they stand in a message.
/// The opcode's 64-bit `words` follow kAeth.
enum Trait : uint16_t {
  kDeth = 1 << 0,          ///< queue_key, source_qp: 8 B
  kReth = 1 << 1,          ///< remote_address, remote_key, dma_length: 16 B
  kAtomicTarget = 1 << 2,  ///< remote_address, remote_key: 12 B
  kAeth = 1 << 3,          ///< syndrome, msn: 4 B
  kImmediate = 1 << 4,     ///< immediate: 4 B
  kInvalidate = 1 << 5,    ///< immediate, holding the key to invalidate: 4 B
  kPayload = 1 << 6,
  kFirst = 1 << 7,
  kLast = 1 << 8,
};

struct OpcodeInfo {
  Operation operation = Operation::kInvalid;
  uint8_t words = 0;
  uint16_t traits = 0;
  uint8_t header_bytes = 0;  ///< The base header and all that follow it, without the ICRC.

  constexpr bool has(uint16_t any_of) const { return (traits & any_of) != 0; }
  constexpr bool valid() const { return operation != Operation::kInvalid; }
  constexpr bool is_request() const { return valid() && operation < Operation::kReadResponse; }
};

inline constexpr uint32_t kBaseHeaderBytes = 12;

extern const std::array<OpcodeInfo, 256> kOpcodeTable;

inline const OpcodeInfo& info(Opcode opcode) { return kOpcodeTable[static_cast<uint8_t>(opcode)]; }

constexpr Service service_of(Opcode opcode) { return Service(static_cast<uint8_t>(opcode) & 0xe0); }

/// The opcode for part of a SEND, WRITE or READ response. `ending` is kImmediate, kInvalidate or 0, and
/// counts only in the last part.
constexpr Opcode message_opcode(Service service, Operation operation, bool first, bool last,
                                uint16_t ending) {
  unsigned code = 0;
  if (operation == Operation::kReadResponse) {
    code = static_cast<unsigned>(Opcode::kReadResponseFirst) + (last ? 2 + first : !first);
  } else if (last && ending == kInvalidate) {
    code = static_cast<unsigned>(Opcode::kSendLastInvalidate) + first;
  } else {
    code = operation == Operation::kWrite ? static_cast<unsigned>(Opcode::kWriteFirst) : 0;
    code += last ? 2 + 2 * first + (ending == kImmediate) : !first;
  }
  return Opcode(code | static_cast<unsigned>(service));
}

}  // namespace verbena::wire
