#include "core/engine/recovery/round_trip.hpp"

namespace verbena::engine {

Duration RoundTrip::add_sample(Duration sample) {
  sample = std::max(sample, Duration(1));
  variation_ = measured_ ? (3 * variation_ + std::chrono::abs(sample - smoothed_)) / 4 : sample / 2;
  smoothed_ = measured_ ? (7 * smoothed_ + sample) / 8 : sample;
  least_ = measured_ ? std::min(least_, sample) : sample;
  measured_ = true;
  return sample;
}

size_t RoundTrip::find(uint64_t packet) const {
  size_t low = 0;
  if (log_.empty() || packet < log_.front().packets.end) return low;
  for (size_t high = log_.size(); low < high;) {
    const size_t middle = low + (high - low) / 2;
    if (log_[middle].packets.end <= packet) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

void RoundTrip::note_resent(Span packets) {
  if (packets.first < timed_.packets.end && timed_.packets.first < packets.end) timed_.sent_at = kNever;
  for (size_t index = find(packets.first); index < log_.size() && log_[index].packets.first < packets.end;
       ++index)
    log_[index].sent_at = kNever;
}

Duration RoundTrip::look_up(uint64_t packet, uint64_t complete, Time now) {
  const size_t index = find(packet);
  const Time sent_at =
      index < log_.size() && log_[index].packets.first <= packet ? log_[index].sent_at : kNever;
  while (!log_.empty() && log_.front().packets.end <= complete) log_.pop_front();
  return sent_at != kNever ? add_sample(now - sent_at) : Duration{};
}

}  // namespace verbena::engine
