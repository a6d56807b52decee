#include "nic/runtime/backoff.hpp"

#include <sched.h>

#include <algorithm>

#include "os/spin.hpp"

namespace verbena::nic::runtime {
namespace {

using namespace std::chrono_literals;

constexpr Duration kShortestSpin = 500ns;
constexpr Duration kLongestSpin = 50us;
/// A yield that takes longer has let another thread run.
constexpr Duration kLoneYield = 2500ns;
/// One that takes longer has met a thread that does not yield.
constexpr Duration kFriendlyYield = 500us;
/// Trying a yield again may waste one part in this many of the time.
constexpr int kNapsForEachLoss = 32;
constexpr Duration kLongestNapping = 2s;
constexpr Duration kShortestNap = 5us;

}  // namespace

void Backoff::give_way(BiasedLock& lock, Time now) {
  const bool napping = naps(now);
  lock.unlock();
  napping ? os::nap(kShortestNap) : void(sched_yield());
  const Duration away = os::now() - now;
  lock.lock();
  if (napping) return;
  if (away > kFriendlyYield) nap_until_ = now + std::min(kNapsForEachLoss * away, kLongestNapping);
  spin_before_yield_ = std::clamp(away > kLoneYield ? spin_before_yield_ / 2 : spin_before_yield_ * 2,
                                  kShortestSpin, kLongestSpin);
}

}  // namespace verbena::nic::runtime
