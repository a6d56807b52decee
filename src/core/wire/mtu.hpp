#pragma once

#include <bit>
#include <cstdint>

namespace verbena::wire {

/// Between bytes and InfiniBand's code for an MTU, which is also that of ibv_mtu.
constexpr uint8_t mtu_code(uint32_t bytes) { return std::bit_width(bytes / 256); }
constexpr uint32_t mtu_bytes(uint32_t code) { return 128U << code; }

}  // namespace verbena::wire
