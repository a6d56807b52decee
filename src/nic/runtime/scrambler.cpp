#include "nic/runtime/scrambler.hpp"

#include <algorithm>

#include "os/guarded.hpp"
#include "os/spin.hpp"

namespace verbena::nic::runtime {
namespace {

/// Programs such as rsockets count on so many bytes landing in order, as they do on every NIC.
constexpr uintptr_t kUnitBytes = 16;
constexpr Duration kLongestPause = std::chrono::microseconds(600);
constexpr Duration kPauseCredit = std::chrono::milliseconds(8);
/// Pauses take at most one part in so many of the time.
constexpr int kPausePrice = 3;

}  // namespace

bool Scrambler::copy(std::byte* to, const std::byte* from, size_t bytes) {
  if (bytes <= kUnitBytes) return os::guarded_copy(to, from, bytes);
  const size_t last_unit = bytes - kUnitBytes;
  const size_t head =
      last_unit - std::min(last_unit, (reinterpret_cast<uintptr_t>(to) + last_unit) % kUnitBytes);
  if (!os::guarded_copy(to + head, from + head, bytes - head)) return false;
  if (head == 0) return true;
  pause();
  return os::guarded_copy(to, from, head);
}

void Scrambler::pause() {
  const Time now = os::now();
  if (paid_until_ > now + kPauseCredit) return;
  const Duration length = kLongestPause / 2 + Duration(random_.below(kLongestPause.count() / 2));
  paid_until_ = std::max(paid_until_, now) + kPausePrice * length;
  os::nap(length);
}

}  // namespace verbena::nic::runtime
