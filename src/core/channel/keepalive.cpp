#include "core/channel/keepalive.hpp"

#include <cerrno>

#include "core/base/units.hpp"

namespace verbena::channel {
namespace {

/// Silence is counted in checks, so a process that was itself stopped does not blame its peers.
constexpr uint32_t kChecksInTimeout = 8;

}  // namespace

Keepalive::Keepalive(Duration timeout, Time now) : timeout_(timeout), last_timer_(now) {
  if (timeout > Duration::zero()) next_check_ = now + timeout / kChecksInTimeout;
}

uint32_t Keepalive::wanted_interval() const {
  if (timeout_ <= Duration::zero()) return 0;
  return std::clamp<int64_t>(timeout_ / kChecksInTimeout / std::chrono::milliseconds(1), 1, UINT32_MAX);
}

void Keepalive::set_interval(uint32_t milliseconds) {
  interval_ = std::chrono::milliseconds(milliseconds);
  if (milliseconds != 0) next_heartbeat_ = last_timer_ + interval_;
}

bool Keepalive::owes_heartbeat(uint64_t posts_made, Time now) {
  last_timer_ = now;
  if (now < next_heartbeat_) return false;
  next_heartbeat_ = now + interval_;
  const bool idle = posts_made <= posts_at_heartbeat_;
  posts_at_heartbeat_ = posts_made + (idle ? 1 : 0);
  return idle;
}

Result<> Keepalive::check_peer(Time now) {
  if (now < next_check_) return {};
  next_check_ = now + timeout_ / kChecksInTimeout;
  if (silent_checks_++ < kChecksInTimeout) return {};
  return refuse(ETIMEDOUT, "it has been silent for {}", format_duration(timeout_));
}

}  // namespace verbena::channel
