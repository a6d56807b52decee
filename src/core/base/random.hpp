#pragma once

#include <cstdint>

namespace verbena {

/// Scrambles the bits of a value (the SplitMix64 finaliser).
constexpr uint64_t mix(uint64_t value) {
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
  return value ^ (value >> 31);
}

/// A seeded stream that is the same on every platform, which <random>'s distributions are not.
/// Not for secrets.
class Random {
 public:
  explicit constexpr Random(uint64_t seed, uint64_t stream = 0) : state_(mix(mix(seed) + stream)) {}

  constexpr uint64_t next() { return mix(state_ += 0x9e3779b97f4a7c15); }
  /// Uniform in [0, bound).
  constexpr uint64_t below(uint64_t bound) {
    return static_cast<uint64_t>((static_cast<__uint128_t>(next()) * bound) >> 64);
  }
  /// Uniform in [0, 1).
  constexpr double fraction() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  constexpr bool chance(double probability) { return probability > 0 && fraction() < probability; }

 private:
  uint64_t state_;
};

}  // namespace verbena
