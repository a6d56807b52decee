#pragma once

#include <cstdint>

namespace verbena::wire {

/// The first byte of an AETH: a kind in the top bits, and credits, a timer or a cause in the low five.
enum class Syndrome : uint8_t {
  kAck = 0x1f,  ///< With the credit code that means "no end-to-end credits".
  kSequenceError = 0x60,
  kInvalidRequest = 0x61,
  kRemoteAccessError = 0x62,
  kRemoteOperationError = 0x63,
};

constexpr bool is_ack(Syndrome syndrome) { return static_cast<uint8_t>(syndrome) >> 5 == 0; }
constexpr bool is_rnr_nak(Syndrome syndrome) { return static_cast<uint8_t>(syndrome) >> 5 == 1; }
constexpr Syndrome rnr_nak(uint8_t timer_code) { return Syndrome(0x20 | (timer_code & 0x1f)); }
constexpr uint8_t rnr_timer_code(Syndrome syndrome) { return static_cast<uint8_t>(syndrome) & 0x1f; }

}  // namespace verbena::wire
