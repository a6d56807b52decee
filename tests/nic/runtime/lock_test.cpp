#include <gtest/gtest.h>

#include <mutex>
#include <thread>

#include "nic/runtime/biased_lock.hpp"
#include "os/spin.hpp"

namespace verbena::nic::runtime {
namespace {

using namespace std::chrono_literals;

constexpr int kLongStreak = 20'000;

TEST(BiasedLock, KeepsOthersOutWhileTheFavourChangesHands) {
  constexpr int kStreaks = 50;
  BiasedLock lock;
  volatile int count = 0;
  const auto add = [&](int streak) {
    for (int round = 0; round < kStreaks; ++round, os::nap(50us)) {
      for (int i = 0; i < streak; ++i) {
        const std::lock_guard guard(lock);
        count = count + 1;
      }
    }
  };
  {
    const std::jthread first(add, kLongStreak);
    const std::jthread second(add, kLongStreak);
    const std::jthread visitor(add, 1);
  }
  EXPECT_EQ(count, kStreaks * (2 * kLongStreak + 1));
}

TEST(BiasedLock, IsRefusedToOthersUntilTheFavouriteLeaves) {
  BiasedLock lock;
  const auto another_thread_gets_it = [&] {
    bool taken = false;
    std::thread([&] {
      taken = lock.try_lock() || lock.try_lock_until(os::now() + 1ms);
      if (taken) lock.unlock();
    }).join();
    return taken;
  };
  for (int i = 0; i < kLongStreak; ++i) const std::lock_guard guard(lock);
  lock.lock();
  EXPECT_FALSE(another_thread_gets_it());
  EXPECT_FALSE(another_thread_gets_it());
  lock.unlock();
  EXPECT_TRUE(another_thread_gets_it());
}

}  // namespace
}  // namespace verbena::nic::runtime
