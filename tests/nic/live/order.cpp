// The order in which bytes and completions show, on the paths that shared memory takes for speed.
#include <algorithm>
#include <atomic>
#include <random>

#include "child.hpp"
#include "fixtures.hpp"

namespace verbena::verbs_test {
namespace {

/// On shared memory both processes copy parts of these at once. The result must be that of copying them in
/// order.
TEST(LongWrites, ThatOverlapLandInOrder) {
  constexpr size_t kBytes = 1 << 20;
  constexpr int kBatches = 30, kInBatch = 24;
  const Child child([&](const Child& parent) {
    const Device device;
    const End server(device, {.bytes = kBytes});
    parent.connect(server);
    parent.exchange();
  });
  const Device device;
  const End client(device, {.bytes = 2 * kBytes});
  const Target target = child.connect(client);
  std::minstd_rand random;
  std::generate(&client.memory.word(), &client.memory.word(kBytes), std::ref(random));
  std::string expected(kBytes, 0);
  for (int batch = 0; batch < kBatches && !HasFailure(); ++batch) {
    for (int i = 0; i < kInBatch; ++i) {
      const uint32_t length = random() % 16 == 0 ? 100 : 20'000 + random() % 100'000;
      const size_t from = random() % (kBytes - length),
                   to = random() % (batch % 2 == 0 ? 50'000 : kBytes - length);
      must(client.post(
          {IBV_WR_RDMA_WRITE, {client.part(length, from)}, {0, target.key, target.address + to}}));
      std::copy_n(client.memory.at(from), length, &expected[to]);
    }
    for (int i = 0; i < kInBatch; ++i) EXPECT_EQ(client.next().status, IBV_WC_SUCCESS);
    EXPECT_EQ(client.run({IBV_WR_RDMA_READ, {client.part(kBytes, kBytes)}, target}), IBV_WC_SUCCESS);
    EXPECT_TRUE(client.memory.text(kBytes, kBytes) == expected) << "batch " << batch;
  }
  child.exchange();
}

/// Each WRITE has a place of its own, and its first word is the sign that the one before is whole.
TEST(LongWrites, ShowNothingBeforeTheOneBeforeIsWhole) {
  constexpr size_t kBytes = 64 << 10, kWrites = 100;
  constexpr uint64_t kRounds = 10;
  const Child child([&](const Child& parent) {
    const Device device;
    const End server(device, {.bytes = kWrites * kBytes});
    parent.connect(server);
    const auto word = [&](size_t offset) { return std::atomic_ref(server.memory.word(offset)).load(); };
    for (uint64_t round = 1; round <= kRounds; ++round) {
      parent.exchange();
      for (size_t start = kBytes; start < kWrites * kBytes;) {
        if (word(start) != round) continue;
        ASSERT_EQ(word(start - 8), round);
        ASSERT_EQ(word(start - kBytes / 2), round);
        start += kBytes;
      }
    }
    parent.exchange();
  });
  const Device device;
  const End client(device);
  const Target target = child.connect(client);
  for (uint64_t round = 1; round <= kRounds; ++round) {
    std::fill(&client.memory.word(), &client.memory.word(kBytes), round);
    child.exchange();
    for (size_t i = 0; i < kWrites; ++i)
      must(client.post(
          {IBV_WR_RDMA_WRITE, {client.part(kBytes)}, {0, target.key, target.address + i * kBytes}}));
    for (size_t i = 0; i < kWrites; ++i) EXPECT_EQ(client.next().status, IBV_WC_SUCCESS);
  }
  child.exchange();
}

TEST(LongWrites, WithImmediateDataEndOnlyWhenAReceiveIsPosted) {
  constexpr uint32_t kBytes = 200'000;
  const Child child([&](const Child& parent) {
    const Device device;
    const End server(device, {.bytes = kBytes});
    const Pages expected(kBytes);
    expected.fill();
    parent.connect(server);
    parent.exchange();
    ASSERT_TRUE(eventually([&] { return std::atomic_ref(server.memory.word(kBytes / 2)) != 0; }));
    EXPECT_TRUE(server.stays_quiet());
    EXPECT_EQ(server.memory.word(kBytes - 8), 0U);
    must(server.receive());
    EXPECT_EQ(server.next().byte_len, kBytes);
    EXPECT_TRUE(server.memory.text(kBytes) == expected.text(kBytes));
    parent.exchange();
  });
  const Device device;
  const End client(device, {.bytes = kBytes});
  const Target target = child.connect(client);
  EXPECT_EQ(client.run({IBV_WR_RDMA_WRITE, {client.part(8)}, target}), IBV_WC_SUCCESS);
  client.memory.fill();
  child.exchange();
  EXPECT_EQ(client.run({IBV_WR_RDMA_WRITE_WITH_IMM, {client.part(kBytes)}, target}), IBV_WC_SUCCESS);
  child.exchange();
}

/// Each WRITE must be whole when its last word shows, though neither end polls for anything.
TEST(SpinningPeers, SeeTheLastWordLast) {
  constexpr uint64_t kRounds = 100;
  constexpr uint32_t kBytes = 2000;
  const auto play = [&](const Child& other, bool starts) {
    const Device device;
    const End end(device);
    const Target peer = other.connect(end);
    for (uint64_t round = 1; round <= kRounds; ++round) {
      ASSERT_TRUE(eventually([&] { return std::atomic_ref(end.memory.word(kBytes - 8)) == round - starts; }));
      ASSERT_EQ(std::count(&end.memory.word(), &end.memory.word(kBytes), round - starts), kBytes / 8);
      std::fill(&end.memory.word(kBytes), &end.memory.word(2 * kBytes), round);
      Request write(IBV_WR_RDMA_WRITE, {end.part(kBytes, kBytes)}, peer);
      if (round != kRounds) write.send_flags = 0;
      must(end.post(write));
    }
    EXPECT_EQ(end.next().status, IBV_WC_SUCCESS);
    other.exchange();
  };
  play(Child([&](const Child& parent) { play(parent, false); }), true);
}

TEST(ShortMessages, InOneListArriveInOrderThoughReceivesRunOut) {
  constexpr uint32_t kMessages = 100, kRoom = 600;
  const auto length_of = [](uint32_t message) { return message * 37 % kRoom; };
  const Device device;
  const Pair pair(device);
  ASSERT_TRUE(pair.works());
  std::vector<Request> requests;
  for (uint32_t i = 0; i < kMessages; ++i) {
    requests.emplace_back(i % 3 == 0 ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_SEND_WITH_IMM,
                          std::vector{pair.client.part(length_of(i), i)},
                          pair.server.target(size_t{i} * kRoom), i);
    requests.back().imm_data = i;
  }
  for (uint32_t i = 0; i < kMessages; ++i) {
    for (uint32_t more = i; i % 25 == 0 && more < i + 25; ++more)
      must(pair.server.receive({pair.server.part(kRoom, size_t{more} * kRoom)}));
    if (i == 0) must(pair.client.post_list(requests));
    const ibv_wc received = pair.server.next();
    ASSERT_EQ(std::tuple(received.status, received.imm_data, received.byte_len),
              std::tuple(IBV_WC_SUCCESS, i, length_of(i)));
    EXPECT_EQ(pair.server.memory.text(length_of(i), size_t{i} * kRoom),
              pair.client.memory.text(length_of(i), i));
  }
  for (uint32_t i = 0; i < kMessages; ++i) EXPECT_EQ(pair.client.next().wr_id, i);
}

}  // namespace
}  // namespace verbena::verbs_test
