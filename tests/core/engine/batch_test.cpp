// Short messages in a row leave and arrive as a batch, and each still has its own outcome.

#include "pair.hpp"

namespace verbena::engine {
namespace {

struct Batches : testing::Test, Pair {
  Batches() {
    network.max_burst = 64;
    a.nic.configure_tx_queue({}, {.batch_packets = wire::kMaxBatchPackets});
    connect();
  }
  void post_writes(uint32_t first, uint32_t end) {
    for (uint32_t i = first; i < end; ++i)
      post({.verb = Verb::kWrite, .remote_address = 10 * i, .remote_key = b.key}, a.segment(10 * i, 10));
  }
  void expect_successes(uint32_t count) {
    for (uint32_t i = 0; i < count; ++i) ASSERT_EQ(status(a.sent), "SUCCESS") << i;
  }
  bool wrote_just(uint32_t bytes) const {
    return arrived(bytes) && std::count(b.memory.begin(), b.memory.end(), std::byte{0}) == kBytes - bytes;
  }
};

TEST_F(Batches, ShareAnAcknowledgement) {
  const uint64_t before = b.node.packets_sent;
  post_writes(0, 400);
  expect_successes(400);
  EXPECT_TRUE(wrote_just(4000));
  EXPECT_GT(network.longest_batch, 8U);
  EXPECT_LT(b.node.packets_sent - before, 100U);
}

TEST_F(Batches, StopAtAWrongLocalKey) {
  post_writes(0, 40);
  post({.verb = Verb::kWrite, .remote_address = 400, .remote_key = b.key}, {400, 10, Key(12345)});
  post_writes(41, 50);
  expect_successes(40);
  EXPECT_EQ(status(a.sent), "LOC_PROT_ERR");
  EXPECT_EQ(status(a.sent), "WR_FLUSH_ERR");
  EXPECT_TRUE(wrote_just(400));
}

TEST_F(Batches, StopAtAWrongRemoteKey) {
  post_writes(0, 40);
  post({.verb = Verb::kWrite, .remote_address = 400, .remote_key = Key(12345)}, a.segment(400, 10));
  post_writes(41, 50);
  expect_successes(40);
  EXPECT_EQ(status(a.sent), "REM_ACCESS_ERR");
  EXPECT_TRUE(wrote_just(400));
}

TEST_F(Batches, WaitWhereTheReceivesRunOut) {
  for (uint32_t i = 0; i < 50; ++i) post({.verb = Verb::kSend}, a.segment(10 * i, 10));
  for (uint32_t i = 0; i < 50; ++i) {
    post_receive(b.segment(10 * i, 10));
    if (i % 7 == 6) network.run_for(100us);
  }
  expect_successes(50);
  EXPECT_TRUE(wrote_just(500));
  EXPECT_GT(b.nic.counters().rnr_naks_sent, 0U);
}

}  // namespace
}  // namespace verbena::engine
