#pragma once

#include <array>
#include <cstdint>

#include "core/base/rate.hpp"
#include "core/base/time.hpp"

namespace verbena::wire {

/// In-band telemetry: what each switch saw at the egress port that sent the packet.
struct Telemetry {
  static constexpr uint32_t kMaxHops = 8;

  struct Hop {
    Time time;
    Rate rate;
    uint64_t bytes_sent = 0;
    uint64_t queue_bytes = 0;
  };

  uint32_t hop_count = 0;
  std::array<Hop, kMaxHops> hops;
};

}  // namespace verbena::wire
