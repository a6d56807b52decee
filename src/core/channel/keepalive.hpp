#pragma once

#include <algorithm>
#include <cstdint>

#include "core/base/result.hpp"
#include "core/base/time.hpp"

namespace verbena::channel {

/// Notices a peer that has gone silent, and says when to send it a heartbeat.
class Keepalive {
 public:
  /// A `timeout` of 0 waits for ever.
  Keepalive(Duration timeout, Time now);

  /// How often the peer should send something, in milliseconds. 0: never.
  uint32_t wanted_interval() const;
  /// The peer's wanted_interval().
  void set_interval(uint32_t milliseconds);
  void note_frame() { silent_checks_ = 0; }

  /// True if nothing was posted for a whole interval. The caller then posts once.
  bool owes_heartbeat(uint64_t posts_made, Time now);
  Result<> check_peer(Time now);
  Time next_deadline() const { return std::min(next_heartbeat_, next_check_); }

 private:
  Duration timeout_;
  Time next_check_ = kNever;
  uint32_t silent_checks_ = 0;

  Duration interval_{0};
  Time next_heartbeat_ = kNever;
  Time last_timer_;
  uint64_t posts_at_heartbeat_ = 0;
};

}  // namespace verbena::channel
