#pragma once

#include <ctime>

#include "core/base/time.hpp"

namespace verbena::os {

/// CLOCK_MONOTONIC.
inline Time now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return Time(std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec));
}

constexpr timespec to_timespec(Duration duration) {
  return {duration.count() / 1'000'000'000, duration.count() % 1'000'000'000};
}

}  // namespace verbena::os
