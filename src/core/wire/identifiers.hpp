#pragma once

#include <cstdint>

namespace verbena::wire {

/// A queue-pair number: 24 bits.
enum class Qpn : uint32_t {};
inline constexpr Qpn kManagementQp{1};
inline constexpr Qpn kMulticastQp{0xffffff};
inline constexpr uint32_t kManagementQueueKey = 0x80010000;
inline constexpr uint16_t kDefaultPartitionKey = 0xffff;

/// A local or remote memory key.
enum class Key : uint32_t {};

constexpr uint32_t raw(Qpn qpn) { return static_cast<uint32_t>(qpn); }
constexpr uint32_t raw(Key key) { return static_cast<uint32_t>(key); }

/// A packet sequence number: 24 bits that wrap, so two have a distance and no order.
class Psn {
 public:
  static constexpr uint32_t kMask = 0xffffff;

  constexpr Psn() = default;
  explicit constexpr Psn(uint64_t count) : value_(count & kMask) {}

  constexpr uint32_t value() const { return value_; }
  constexpr Psn operator+(int64_t packets) const { return Psn(value_ + packets); }
  constexpr Psn operator-(int64_t packets) const { return Psn(value_ - packets); }
  /// How far this is ahead of `other`, from -2^23 to 2^23 - 1.
  constexpr int32_t operator-(Psn other) const {
    return static_cast<int32_t>((value_ - other.value_) << 8) >> 8;
  }
  constexpr bool operator==(const Psn&) const = default;

 private:
  uint32_t value_ = 0;
};

}  // namespace verbena::wire
