#include "core/channel/quota.hpp"

#include <gtest/gtest.h>

#include <deque>
#include <map>

namespace verbena::channel {
namespace {

using namespace std::chrono_literals;

/// A sender that always has more, on a link that carries one segment at a time.
class QuotaOnAPath : public ::testing::Test {
 protected:
  struct Outcome {
    uint32_t usual_quota = 0;
    double share_of_the_link = 0;
  };

  Outcome run(double bytes_a_nanosecond, Duration round_trip, Duration for_each_post = 0ns) {
    constexpr int kPosts = 60'000;
    std::map<uint32_t, int> seen;
    const Time start = now_;
    double bytes = 0;
    for (int count = 0; count < kPosts; ++count) {
      while (posted_ < quota.bytes()) {
        const uint32_t size = quota.segment_bytes();
        link_free_ =
            std::max(link_free_, now_) + for_each_post + Duration(int64_t(size / bytes_a_nanosecond));
        posts_.emplace_back(link_free_ + round_trip, size);
        posted_ += size;
      }
      const auto [time, size] = posts_.front();
      posts_.pop_front();
      posted_ -= size;
      bytes += size;
      quota.handle_completion(size, true, now_ = std::max(now_, time));
      ++seen[quota.bytes()];
    }
    return {std::ranges::max_element(seen, {}, [](const auto& entry) { return entry.second; })->first,
            bytes / static_cast<double>((now_ - start).count()) / bytes_a_nanosecond};
  }

  Quota quota{{}};

 private:
  Time now_{};
  Time link_free_{};
  std::deque<std::pair<Time, uint32_t>> posts_;
  uint64_t posted_ = 0;
};

// Three of the four segments must cover rate x round trip.
TEST_F(QuotaOnAPath, SettlesOnTheSmallestThatFillsTheLinkAndFollowsAChange) {
  for (const auto& [round_trip, wanted] :
       {std::pair{3us, 64U << 10}, {100us, 2U << 20}, {1us, 32U << 10}, {800us, 16U << 20}}) {
    const Outcome outcome = run(12.5, round_trip);
    EXPECT_EQ(outcome.usual_quota, wanted) << round_trip.count();
    EXPECT_GT(outcome.share_of_the_link, 0.95) << round_trip.count();
  }
}

TEST_F(QuotaOnAPath, GrowsWhereEachPostHasAPrice) { EXPECT_GT(run(10, 1us, 5us).share_of_the_link, 0.85); }

TEST_F(QuotaOnAPath, KeepsWhatItIsGiven) {
  quota = Quota({.quota_bytes = 100'000});
  EXPECT_EQ(run(12.5, 100us).usual_quota, 100'000);
  EXPECT_EQ(quota.segment_bytes(), 25'000);
}

}  // namespace
}  // namespace verbena::channel
