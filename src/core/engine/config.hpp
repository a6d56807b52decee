#pragma once

#include <array>
#include <cstdint>

#include "core/base/time.hpp"

namespace verbena::engine {

enum class Recovery : uint8_t {
  kGoBackN,
  kSelective,  ///< MELO, with quick repair of lost resends and tails, and patience with reordering.
  kMeloPaper,  ///< MELO exactly as published.
  kIrn,        ///< Mittal et al., SIGCOMM 2018.
};

struct IrnConfig {
  Duration low_timeout = std::chrono::microseconds(100);  ///< With few packets in flight.
  Duration high_timeout = std::chrono::microseconds(320);
  uint64_t window_bytes = 0;  ///< From the oldest packet to the newest: the paper's BDP-FC. 0 sets no limit.
};

struct RecoveryConfig {
  Recovery mode = Recovery::kSelective;
  /// Each of the two bitmap pools: one bit for each packet from a connection's first hole onward.
  uint32_t pool_bits = 1 << 17;
  /// The host memory for packets that wait for a gap to close.
  uint64_t hold_bytes = 64 << 20;
  /// Go-back-N: how soon a NAK for the same PSN may be repeated. The specification's way, 0, never does.
  Duration nak_interval{0};
  /// The range of the margin by which a silence must exceed the round trip to call for a probe.
  Duration min_probe_delay{0};
  Duration max_probe_delay = std::chrono::microseconds(200);
  IrnConfig irn;
};

/// When a queue pair's turn on its transmit queue ends.
enum class Arbitration : uint8_t { kEachBurst, kEachMessage };

enum class StatelessMode : uint8_t { kOff, kOn, kAuto };

struct NicConfig {
  uint32_t first_qpn = 2;
  uint32_t qpn_count = 0xfffffd;
  uint32_t mtu = 4096;  ///< The port's: the largest datagram and path MTU.
  uint64_t seed = 0;    ///< For the low byte of keys.

  /// Asks for an acknowledgement whenever this many packets have gone without, and at a message's end.
  uint32_t ack_interval = 1;
  /// Whether a later acknowledgement replaces one that has not left yet.
  bool coalesce_acks = true;
  Arbitration arbitration = Arbitration::kEachBurst;
  RecoveryConfig recovery;
  /// No transport time-out is shorter than this, whatever a queue pair asks for.
  Duration min_timeout{0};
  /// Whether a long round trip stretches the time-out, up to the four times that IBA allows.
  bool adaptive_timeout = false;
  /// A marked packet draws a CNP, at most one in this time for each connection. 0: only the ACK echoes it.
  Duration cnp_interval{0};

  StatelessMode stateless = StatelessMode::kOff;
  /// With kAuto, connections beyond this many stateful ones are stateless.
  uint32_t context_cache = 300;
  /// Keys the tokens of a stateless server. Live, it must come from the system's random source.
  std::array<uint8_t, 32> secret{};
  /// The size of a stateless server's table of recent packets.
  uint32_t recent_packets = 1 << 16;

  /// The longest that a closed RC queue pair goes on answering resends of what it had already received.
  Duration linger{0};

  bool report_touches = false;  ///< Call Host::handle_state_touch.
  bool explain = false;         ///< Call Host::explain.
};

}  // namespace verbena::engine
