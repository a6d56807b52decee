#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/base/time.hpp"

namespace verbena {

/// Jain's index: 1 if all shares are equal, 1/n if one has everything, 0 if there is nothing to share.
double jain_index(std::span<const double> shares);

/// Durations to within 0.4%, in memory that does not grow with their number.
class Histogram {
 public:
  void add(Duration duration);
  void add(const Histogram& other);

  uint64_t count() const { return count_; }
  /// The least duration that `share` of them do not exceed, in microseconds. 0 if there are none.
  double percentile_us(double share) const;

 private:
  std::vector<uint64_t> buckets_;
  uint64_t count_ = 0;
};

}  // namespace verbena
