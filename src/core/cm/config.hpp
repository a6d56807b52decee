#pragma once

#include <cstddef>
#include <cstdint>

#include "core/base/time.hpp"

namespace verbena::cm {

struct ManagerConfig {
  uint8_t process = 1;  ///< The top byte of this manager's communication ids.
  uint64_t guid = 0;
  uint64_t seed = 0;
  /// An unanswered message is resent after this, then at doubling intervals up to the longest.
  Duration first_resend = std::chrono::milliseconds(60);
  Duration longest_resend = std::chrono::seconds(2);
  Duration give_up_after = std::chrono::seconds(20);
  /// How long a request is resent although nothing listens. Programs such as perftest start to listen and to
  /// connect at the same moment, and count on the milliseconds that hardware takes to create a queue pair.
  Duration wait_for_listener = std::chrono::milliseconds(400);
  /// Longer than `longest_resend`, so that a request whose answer was lost is not taken for a new one.
  Duration time_wait = std::chrono::milliseconds(2500);
  size_t max_connections = 1 << 18;  ///< Requests beyond it are dropped.
};

}  // namespace verbena::cm
