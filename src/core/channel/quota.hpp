#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "core/base/time.hpp"

namespace verbena::channel {

/// 0 leaves either to a Quota.
struct ScheduleSettings {
  /// The most of one submission that is posted in one turn. A framed message is never cut.
  uint32_t segment_bytes = 0;
  /// Nothing more is posted while this much is incomplete. It is what an urgent message waits behind.
  uint32_t quota_bytes = 0;
};

/// Finds the smallest quota that keeps the path busy, among the powers of two from 32 KiB to 16 MiB.
///
/// Rate x round trip would be too little for a device in software, whose rate also grows with the size of its
/// batches. So this measures the rate itself: now and then it tries half or twice the quota for a few round
/// trips, and moves if twice is faster or half is no slower.
class Quota {
 public:
  explicit Quota(const ScheduleSettings& settings) : settings_(settings) {}

  uint32_t bytes() const { return settings_.quota_bytes != 0 ? settings_.quota_bytes : kLeast << tried_; }
  uint32_t segment_bytes() const {
    return settings_.segment_bytes != 0 ? settings_.segment_bytes : bytes() / 4;
  }

  /// A post is complete. Only the time counts in which something is `waiting` to be posted, or a quarter of
  /// the quota is `incomplete`. Without the latter, a quota that covers all there is to send would never
  /// shrink.
  void handle_completion(uint32_t posted_bytes, uint64_t incomplete, bool waiting, Time now);

 private:
  static constexpr uint32_t kLeast = 32 << 10;
  static constexpr uint32_t kLevels = 10;
  static constexpr uint32_t kFirstLevel = 3;

  void handle_rate(double rate);
  void start_probe();
  void try_level(uint32_t level);

  ScheduleSettings settings_;
  uint32_t level_ = kFirstLevel;
  uint32_t tried_ = kFirstLevel;  ///< The level in force: during a probe, a neighbour of `level_`.
  bool upward_ = true;            ///< The next probe.
  uint32_t pause_ = 1;            ///< Samples between probes. It grows while they change nothing.
  uint32_t samples_to_probe_ = 1;
  double rate_ = 0;         ///< At `level_`, in the latest sample.
  bool was_ample_ = false;  ///< A sample had no waiting, and none since had only waiting.
  /// For each level, by how much the next is faster: a running mean of the ratio's logarithm.
  std::array<std::optional<double>, kLevels - 1> gains_;

  Time last_completion_{};
  bool busy_ = false;
  bool counting_ = false;
  int64_t bytes_to_skip_ = int64_t{kLeast} << kFirstLevel;
  uint64_t sample_bytes_ = 0;
  uint64_t waited_bytes_ = 0;  ///< Those of the sample that were completed while something waited.
  Duration sample_time_{0};
};

}  // namespace verbena::channel
