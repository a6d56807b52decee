#pragma once

#include <cstdint>

#include "core/base/time.hpp"

namespace verbena::wire {

/// InfiniBand states a time-out as five bits: 4.096 µs times that power of two.
constexpr Duration timeout_duration(uint8_t code) { return Duration(int64_t{4096} << code); }

}  // namespace verbena::wire
