#include "core/channel/quota.hpp"

#include <gtest/gtest.h>

#include <deque>
#include <map>

namespace verbena::channel {
namespace {

using namespace std::chrono_literals;

/// A sender that keeps `backlog` bytes submitted, on a link that carries one segment at a time.
class QuotaOnAPath : public ::testing::Test {
 protected:
  struct Outcome {
    uint32_t usual_quota = 0;
    double share_of_the_link = 0;
  };

  Outcome run(double bytes_a_nanosecond, Duration round_trip, Duration for_each_post = 0ns) {
    std::map<uint32_t, int> seen;
    const Time start = now_;
    double bytes = 0;
    for (int count = 0; count < post_count; ++count) {
      while (posted_ < std::min(quota.bytes(), backlog)) {
        const uint32_t size = std::min(quota.segment_bytes(), message_bytes);
        link_free_ =
            std::max(link_free_, now_) + for_each_post + Duration(int64_t(size / bytes_a_nanosecond));
        posts_.emplace_back(link_free_ + round_trip, size);
        posted_ += size;
      }
      const auto [time, size] = posts_.front();
      posts_.pop_front();
      posted_ -= size;
      bytes += size;
      quota.handle_completion(size, posted_, posted_ + size < backlog, now_ = std::max(now_, time));
      ++seen[quota.bytes()];
    }
    return {std::ranges::max_element(seen, {}, [](const auto& entry) { return entry.second; })->first,
            bytes / static_cast<double>((now_ - start).count()) / bytes_a_nanosecond};
  }

  Quota quota{{}};
  uint32_t backlog = UINT32_MAX;
  uint32_t message_bytes = UINT32_MAX;
  int post_count = 60'000;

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

// Weights and priorities have no effect on what is posted.
TEST_F(QuotaOnAPath, ShrinksFromOneThatCoversTheWholeBacklog) {
  message_bytes = 16 << 10;
  for (const uint32_t messages : {8, 17, 28, 32}) {
    quota = Quota({});
    backlog = messages * message_bytes;
    EXPECT_EQ(run(12.5, 1us).usual_quota, 32 << 10) << messages;
  }
}

TEST_F(QuotaOnAPath, GrowsAtOnceWhenThereIsMoreToSend) {
  message_bytes = 16 << 10;
  for (const int posts_before : {20'000, 20'700, 21'400, 22'100}) {
    quota = Quota({});
    backlog = 6 * message_bytes;
    post_count = posts_before;
    EXPECT_EQ(run(12.5, 100us).usual_quota, 128 << 10);
    backlog = UINT32_MAX;
    post_count = 500;
    run(12.5, 100us);
    EXPECT_GE(quota.bytes(), 1 << 20) << posts_before;
  }
}

TEST_F(QuotaOnAPath, KeepsWhatItIsGiven) {
  quota = Quota({.quota_bytes = 100'000});
  EXPECT_EQ(run(12.5, 100us).usual_quota, 100'000);
  EXPECT_EQ(quota.segment_bytes(), 25'000);
}

}  // namespace
}  // namespace verbena::channel
