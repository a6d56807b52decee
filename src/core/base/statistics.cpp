#include "core/base/statistics.hpp"

#include <algorithm>
#include <bit>

namespace verbena {
namespace {

/// A bucket keeps the top eight bits of its durations, so each doubling adds this many.
constexpr uint64_t kBucketsPerDoubling = 128;

size_t bucket_of(uint64_t nanoseconds) {
  const int shift = std::max(static_cast<int>(std::bit_width(nanoseconds)) - 8, 0);
  return shift * kBucketsPerDoubling + (nanoseconds >> shift);
}

uint64_t middle_of(size_t bucket) {
  const size_t shift = std::max<size_t>(bucket / kBucketsPerDoubling, 1) - 1;
  return ((bucket - shift * kBucketsPerDoubling) << shift) + (uint64_t{1} << shift) / 2;
}

}  // namespace

double jain_index(std::span<const double> shares) {
  double sum = 0;
  double squares = 0;
  for (const double share : shares) {
    sum += share;
    squares += share * share;
  }
  return squares == 0 ? 0 : sum * sum / (static_cast<double>(shares.size()) * squares);
}

void Histogram::add(Duration duration) {
  const size_t bucket = bucket_of(std::max<int64_t>(duration.count(), 0));
  if (bucket >= buckets_.size()) buckets_.resize(bucket + 1);
  ++buckets_[bucket];
  ++count_;
}

void Histogram::add(const Histogram& other) {
  buckets_.resize(std::max(buckets_.size(), other.buckets_.size()));
  for (size_t bucket = 0; bucket < other.buckets_.size(); ++bucket)
    buckets_[bucket] += other.buckets_[bucket];
  count_ += other.count_;
}

double Histogram::percentile_us(double share) const {
  uint64_t seen = 0;
  for (size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
    seen += buckets_[bucket];
    if (seen > 0 && static_cast<double>(seen) >= share * static_cast<double>(count_)) {
      return static_cast<double>(middle_of(bucket)) / 1000;
    }
  }
  return 0;
}

}  // namespace verbena
