// Threads, several contexts, other processes, fork and dlopen.
#include <dlfcn.h>
#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <thread>

#include "child.hpp"

namespace verbena::verbs_test {
namespace {

void in_threads(int count, const std::function<void(int)>& body) {
  std::vector<std::jthread> threads(count);
  for (int index = 0; index < count; ++index) threads[index] = std::jthread(body, index);
}

using Programs = WithDevice;

TEST_F(Programs, ShareOneQueuePairBetweenThreads) {
  constexpr int kThreads = 4, kEach = 300;
  const Pair pair(device);
  std::vector<std::atomic<int>> completed(kThreads * kEach);
  in_threads(kThreads, [&](int thread) {
    for (int count = 0; count < kEach; ++count) {
      Request add(IBV_WR_ATOMIC_FETCH_AND_ADD, {pair.client.part(8)}, pair.server.target(),
                  thread * kEach + count);
      add.wr.atomic.compare_add = 1;
      must(pair.client.post(add));
      ++completed.at(pair.client.next().wr_id);
    }
  });
  EXPECT_EQ(pair.server.memory.word(), completed.size());
  EXPECT_EQ(std::count(completed.begin(), completed.end(), 1), kThreads * kEach);
}

TEST_F(Programs, OpenUseAndCloseContextsInManyThreads) {
  in_threads(4, [](int /*thread*/) {
    for (int round = 0; round < 10; ++round) {
      const Device own_device;
      EXPECT_TRUE(Pair(own_device).works());
    }
  });
}

TEST_F(Programs, ConnectTwoContextsThatKeepTheirOwnEvents) {
  const Device other;
  const End client(device), server(other);
  client.connect(server.qp->qp_num);
  server.connect(client.qp->qp_num);
  EXPECT_EQ(client.run({IBV_WR_RDMA_WRITE, {client.part(8)}, server.target()}), IBV_WC_SUCCESS);
  EXPECT_EQ(client.run({IBV_WR_RDMA_WRITE, {client.part(8)}, client.target()}), IBV_WC_REM_ACCESS_ERR);
  EXPECT_TRUE(device.has_no_event());
  ibv_qp_init_attr mixed{nullptr, server.cq, server.cq, nullptr, {1, 1, 1, 1}, IBV_QPT_RC};
  EXPECT_EQ(refusal(ibv_create_qp(pd, &mixed)), EINVAL);
}

TEST_F(Programs, DoNotGrowAsTheyMakeAndDestroyObjects) {
  const auto churn = [](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      const Device other;
      const auto channel = own(ibv_create_comp_channel(other.context.get()));
      ASSERT_TRUE(Pair(other, {.bytes = 4096, .channel = channel.get()}).works());
    }
  };
  const auto descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  churn(20);
  const auto descriptors_before = descriptors();
  const size_t bytes_before = mallinfo2().uordblks;
  constexpr int kRounds = 200;
  churn(kRounds);
  EXPECT_EQ(descriptors(), descriptors_before);
  // Closed connections answer resends for a moment, which takes a little.
  EXPECT_LT(mallinfo2().uordblks, bytes_before + kRounds * 2048);
}

TEST_F(Programs, FindVersionedSymbolsWithDlopen) {
  for (const char* name : {"libibverbs.so", "libibverbs.so.1"}) {
    void* library = dlopen(name, RTLD_NOW);
    ASSERT_NE(library, nullptr) << dlerror();
    const auto open =
        reinterpret_cast<decltype(&ibv_open_device)>(dlvsym(library, "ibv_open_device", "IBVERBS_1.1"));
    ASSERT_NE(open, nullptr);
    EXPECT_EQ(refusal(open(context->device)), 0);
    dlclose(library);
  }
  EXPECT_TRUE(Pair(device).works());
}

TEST_F(Programs, GoOnAfterAChildExitsOrExecutes) {
  const Pair pair(device);
  ASSERT_TRUE(pair.works());
  Child([](const Child& /*parent*/) {});  // NOLINT(bugprone-unused-raii): it waits for the child.
  ASSERT_EQ(std::system("true"), 0);
  EXPECT_EQ(pair.client.run(pair.request(IBV_WR_RDMA_WRITE, 5000)), IBV_WC_SUCCESS);
  EXPECT_TRUE(pair.arrived(5000));
}

TEST_F(Programs, MakeNewObjectsInAContextFromBeforeFork) {
  const Child child([&](const Child& /*parent*/) { EXPECT_TRUE(Pair(device).works()); });
  EXPECT_TRUE(Pair(device).works());
}

// The address sanitizer takes what the busy thread held for the child's leak.
#ifndef __SANITIZE_ADDRESS__
TEST_F(Programs, ForkWhileAnotherThreadIsBusy) {
  const Pair pair(device);
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) ASSERT_TRUE(pair.works());
  });
  for (int count = 0; count < 5; ++count) {
    const Child child([](const Child& /*parent*/) {
      const Device own_device;
      EXPECT_TRUE(Pair(own_device).works());
    });
  }
}
#endif

/// The child is a server that calls no verb while the parent works on its memory.
class SleepingPeers : public WithDevice {
 protected:
  /// Between two steps of the parent's, the child calls `change`.
  void serve(const std::function<void(End&)>& change, const Connection& connection = {}) {
    child = std::make_unique<Child>([&](const Child& parent) {
      const Device own_device;
      End server(own_device);
      parent.connect(server);
      parent.exchange();
      change(server);
      parent.exchange();
      parent.exchange();
    });
    client.memory.fill();
    target = child->connect(client, connection);
    for (int count = 0; count < 3; ++count) ASSERT_EQ(write(), IBV_WC_SUCCESS);
    child->exchange();
    child->exchange();
  }
  ibv_wc_status write() const { return client.run({IBV_WR_RDMA_WRITE, {client.part(3000)}, target}); }
  void TearDown() override { child->exchange(); }

  const End client{device};
  std::unique_ptr<Child> child;
  Target target{};
};

TEST_F(SleepingPeers, TakeWritesAndAnswerReads) {
  serve([&](End& server) { EXPECT_EQ(server.memory.word(), 0x0807060504030201U); });
  ASSERT_EQ(client.run({IBV_WR_RDMA_READ, {client.part(3000, 10'000)}, target}), IBV_WC_SUCCESS);
  EXPECT_TRUE(client.memory.text(3000, 10'000) == client.memory.text(3000));
}

TEST_F(SleepingPeers, RefuseWritesAfterDeregistering) {
  serve([](End& server) { server.mr.reset(); });
  EXPECT_EQ(write(), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(SleepingPeers, RefuseWritesAfterClosingTheQueuePairToThem) {
  serve([](End& server) {
    must(server.modify({.qp_access_flags = IBV_ACCESS_REMOTE_READ}, IBV_QP_ACCESS_FLAGS));
  });
  EXPECT_EQ(write(), IBV_WC_REM_INV_REQ_ERR);
}

TEST_F(SleepingPeers, FallSilentAfterDestroyingTheQueuePair) {
  serve([](End& server) { server.qp.reset(); }, {.timeout = 15});
  EXPECT_EQ(write(), IBV_WC_RETRY_EXC_ERR);
}

TEST_F(Programs, SeeAWriteWhileTheySpinOnMemory) {
  constexpr uint64_t kRounds = 100;
  const auto play = [](const Device& own_device, const Child& other, bool starts) {
    const End end(own_device);
    const Target peer = other.connect(end);
    const std::atomic_ref<uint64_t> ball(end.memory.word());
    for (uint64_t round = 1; round <= kRounds; ++round) {
      ASSERT_TRUE(eventually([&] { return ball == round - starts; }));
      end.memory.word(8) = round;
      ASSERT_EQ(end.run({IBV_WR_RDMA_WRITE, {end.part(8, 8)}, peer}), IBV_WC_SUCCESS);
    }
    other.exchange();
  };
  play(device, Child([&](const Child& parent) { play(Device(), parent, false); }), true);
}

}  // namespace
}  // namespace verbena::verbs_test
