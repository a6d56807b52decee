// What a program can do to a NIC that lives in its own process: take its memory or descriptors away, fault,
// exit in a hurry, or stop calling it.
#include <fcntl.h>
#include <sys/resource.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <thread>

#include "child.hpp"
#include "fixtures.hpp"

namespace verbena::verbs_test {
namespace {

using namespace std::chrono_literals;

constexpr size_t kPageBytes = 4096;

/// Like munmap, but nothing else can come to lie there.
void take_away(const End& end, size_t offset = 0) {
  ASSERT_NE(mmap(end.memory.at(offset), end.memory.size() - offset, PROT_NONE,
                 MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
            MAP_FAILED);
}

using Unmapped = WithDevice;

TEST_F(Unmapped, TargetFailsTheRequestAtThePeer) {
  for (const auto& [verb, length] : {std::pair{IBV_WR_RDMA_WRITE, 8},
                                     {IBV_WR_RDMA_WRITE, 60'000},
                                     {IBV_WR_RDMA_READ, 8},
                                     {IBV_WR_RDMA_READ, 60'000},
                                     {IBV_WR_ATOMIC_FETCH_AND_ADD, 8},
                                     {IBV_WR_ATOMIC_CMP_AND_SWP, 8}}) {
    const Pair pair(device);
    take_away(pair.server, length > 8 ? kPageBytes : 0);
    EXPECT_EQ(pair.client.run(pair.request(verb, length)), IBV_WC_REM_ACCESS_ERR) << verb << " of " << length;
  }
  EXPECT_TRUE(Pair(device).works());
}

TEST_F(Unmapped, OwnBufferFailsTheRequestHere) {
  for (const auto verb : {IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ}) {
    for (const uint32_t length : {8, 60'000}) {
      const Pair pair(device);
      must(pair.server.receive());
      take_away(pair.client, length > 8 ? 10 * kPageBytes : 0);
      EXPECT_EQ(pair.client.run(pair.request(verb, length)), IBV_WC_LOC_PROT_ERR) << verb << " of " << length;
    }
  }
}

/// On shared memory, short messages that are posted together travel together.
TEST_F(Unmapped, BufferInTheMiddleOfAListFailsOnlyFromThere) {
  for (const bool source_goes : {false, true}) {
    const Pair pair(device);
    ASSERT_TRUE(pair.works());
    take_away(source_goes ? pair.client : pair.server, kPageBytes);
    std::vector<Request> writes;
    for (const size_t offset : {size_t{1000}, size_t{1008}, kPageBytes, size_t{1016}})
      writes.emplace_back(IBV_WR_RDMA_WRITE, std::vector{pair.client.part(8, offset)},
                          pair.server.target(offset));
    must(pair.client.post_list(writes));
    for (const auto status :
         {IBV_WC_SUCCESS, IBV_WC_SUCCESS, source_goes ? IBV_WC_LOC_PROT_ERR : IBV_WC_REM_ACCESS_ERR,
          IBV_WC_WR_FLUSH_ERR}) {
      EXPECT_EQ(pair.client.next().status, status);
    }
    EXPECT_EQ(pair.server.memory.text(16, 1000), pair.client.memory.text(16, 1000));
    EXPECT_EQ(pair.server.memory.word(1016), 0U);
  }
}

TEST_F(Unmapped, ReceiveBufferFailsAtBothEnds) {
  const Pair pair(device);
  must(pair.server.receive());
  take_away(pair.server);
  EXPECT_EQ(pair.client.run(pair.request(IBV_WR_SEND, 100)), IBV_WC_REM_OP_ERR);
  EXPECT_EQ(pair.server.next().status, IBV_WC_LOC_PROT_ERR);
}

TEST_F(Unmapped, FileThatWasCutShortIsNoBusError) {
  Pair pair(device);
  const int file = memfd_create("file", 0);
  must(ftruncate(file, kPageBytes));
  ASSERT_NE(
      mmap(pair.server.memory.at(), kPageBytes, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_SHARED, file, 0),
      MAP_FAILED);
  pair.server.mr = own(ibv_reg_mr(pd, pair.server.memory.at(), kPageBytes, kFullAccess));
  must(ftruncate(file, 0));
  close(file);
  EXPECT_EQ(pair.client.run(pair.request(IBV_WR_RDMA_WRITE, 100)), IBV_WC_REM_ACCESS_ERR);
}

TEST(SleepingTarget, TakesLoneWritesUntilItsMemoryGoes) {
  constexpr uint64_t kWrites = 20;
  const Child child([&](const Child& parent) {
    const Device device;
    const End server(device);
    parent.connect(server);
    parent.exchange();
    for (uint64_t i = 0; i < kWrites; ++i) EXPECT_EQ(server.memory.word(8 * i), i + 1);
    take_away(server);
    parent.exchange();
    parent.exchange();
  });
  const Device device;
  const End client(device);
  Target target = child.connect(client);
  for (uint64_t i = 0; i < kWrites; ++i, target.address += 8) {
    std::this_thread::sleep_for(3ms);
    client.memory.word() = i + 1;
    ASSERT_EQ(client.run({IBV_WR_RDMA_WRITE, {client.part(8)}, target}), IBV_WC_SUCCESS);
  }
  child.exchange();
  child.exchange();
  EXPECT_EQ(client.run({IBV_WR_RDMA_WRITE, {client.part(8)}, target}), IBV_WC_REM_ACCESS_ERR);
  child.exchange();
}

TEST(SleepingTarget, GetsNoWriteOnceDeregistrationReturns) {
  constexpr int kRounds = 30;
  const Child child([&](const Child& parent) {
    const Device device;
    for (int round = 0; round < kRounds; ++round) {
      End server(device);
      parent.connect(server);
      const std::atomic_ref word(server.memory.word());
      ASSERT_TRUE(eventually([&] { return word > 3; }));
      server.mr.reset();
      word = 0;
      parent.exchange();
      EXPECT_EQ(word, 0U);
    }
  });
  const Device device;
  for (int round = 0; round < kRounds; ++round) {
    const End client(device);
    const Target target = child.connect(client);
    ibv_wc_status status = IBV_WC_SUCCESS;
    while (status == IBV_WC_SUCCESS) {
      ++client.memory.word();
      status = client.run({IBV_WR_RDMA_WRITE, {client.part(8)}, target});
    }
    EXPECT_EQ(status, IBV_WC_REM_ACCESS_ERR);
    child.exchange();
  }
}

TEST(LongWrites, TakeNothingFromABufferThatWasTakenBack) {
  constexpr uint32_t kBytes = 60'000;
  const Child child([&](const Child& parent) {
    const Device device;
    const End server(device);
    parent.connect(server);
    parent.exchange();
    std::this_thread::sleep_for(50ms);
    EXPECT_EQ(std::count(server.memory.at(), server.memory.at(kBytes), 'x'), 0);
  });
  const Device device;
  End client(device);
  const Target target = child.connect(client);
  const Request write(IBV_WR_RDMA_WRITE, {client.part(kBytes)}, target);
  for (int i = 0; i < 3; ++i) EXPECT_EQ(client.run(write), IBV_WC_SUCCESS);
  kill(child.id(), SIGSTOP);
  waitpid(child.id(), nullptr, WUNTRACED);
  must(client.post(write));
  client.qp.reset();
  std::fill_n(client.memory.at(), kBytes, 'x');
  kill(child.id(), SIGCONT);
  child.exchange();
}

TEST(LongWrites, FailAtTheEndWhoseMemoryHasGone) {
  for (const bool source_goes : {false, true}) {
    const Child child([&](const Child& parent) {
      const Device device;
      const End server(device);
      parent.connect(server);
      parent.exchange();
      if (!source_goes) take_away(server, 10 * kPageBytes);
      parent.exchange();
      parent.exchange();
    });
    const Device device;
    const End client(device);
    const Request write(IBV_WR_RDMA_WRITE, {client.part(60'000)}, child.connect(client, {.timeout = 15}));
    for (int i = 0; i < 3; ++i) EXPECT_EQ(client.run(write), IBV_WC_SUCCESS);
    child.exchange();
    child.exchange();
    if (source_goes) take_away(client, 10 * kPageBytes);
    EXPECT_EQ(client.run(write), source_goes ? IBV_WC_LOC_PROT_ERR : IBV_WC_REM_ACCESS_ERR);
    child.exchange();
  }
}

/// Posts and acknowledgements may wait for the program's next call. That call need never come.
TEST(Habits, MayBeBrokenAtAnyTime) {
  const Device device;
  const Pair pair(device, {.cap = {512, 1, 1, 1, 0}});
  for (uint64_t round = 1; round <= 5; ++round) {
    for (int i = 0; i < 100; ++i)
      ASSERT_EQ(pair.client.run(pair.request(IBV_WR_RDMA_WRITE, 8)), IBV_WC_SUCCESS);
    pair.client.memory.word(8) = round;
    Request filler = pair.request(IBV_WR_RDMA_WRITE, 8);
    Request last(IBV_WR_RDMA_WRITE, {pair.client.part(8, 8)}, pair.server.target(8));
    filler.send_flags = 0;
    ibv_send_wr* work = filler.linked();
    ibv_send_wr* bad = nullptr;
    for (int i = 0; i < 300; ++i) must(ibv_post_send(pair.client.qp.get(), work, &bad));
    must(ibv_post_send(pair.client.qp.get(), last.linked(), &bad));
    EXPECT_TRUE(eventually([&] { return std::atomic_ref(pair.server.memory.word(8)) == round; }));
    EXPECT_EQ(pair.client.next().status, IBV_WC_SUCCESS);
  }
}

TEST(Exit, StillAcknowledgesTheLastMessage) {
  constexpr int kMessages = 50;
  const Child child([&](const Child& parent) {
    const Device device;
    const End server(device);
    parent.connect(server);
    for (int i = 0; i < kMessages; ++i) must(server.receive());
    ibv_wc completion{};
    for (int received = 0; received < kMessages;) received += ibv_poll_cq(server.cq, 1, &completion);
    std::exit(0);
  });
  const Device device;
  const End client(device);
  child.connect(client);
  for (int i = 0; i < kMessages; ++i) ASSERT_EQ(client.run({IBV_WR_SEND, {client.part(8)}}), IBV_WC_SUCCESS);
}

/// Uses up the process's descriptors, and gives them back one by one.
class Hoard {
 public:
  Hoard() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = 128;
    must(setrlimit(RLIMIT_NOFILE, &limit));
    for (int taken = 0; (taken = open("/dev/null", O_RDONLY)) >= 0;) held_.push_back(taken);
  }
  Hoard(const Hoard&) = delete;
  ~Hoard() {
    while (!held_.empty()) give_one();
  }
  void give_one() {
    close(held_.back());
    held_.pop_back();
  }

 private:
  std::vector<int> held_;
};

std::chrono::microseconds processor_time_of_sleeping(std::chrono::milliseconds duration) {
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(duration);
  return std::chrono::microseconds(std::clock() - before);
}

TEST(NoDescriptors, FailTheOpeningUntilThereAreEnough) {
  const Child child([](const Child& /*parent*/) {
    int refusals = 0;
    for (Hoard hoard;; hoard.give_one(), ++refusals) {
      ibv_device** list = ibv_get_device_list(nullptr);
      const int code = list == nullptr || *list == nullptr ? errno : refusal(ibv_open_device(*list));
      if (list != nullptr) ibv_free_device_list(list);
      if (code == 0) break;
      ASSERT_EQ(code, EMFILE);
    }
    EXPECT_GT(refusals, 3);
    const Device device;
    EXPECT_TRUE(Pair(device).works());
  });
}

TEST(NoDescriptors, AtTheTargetOnlyDelayAPeer) {
  const Child child([](const Child& parent) {
    const Device device;
    const End server(device);
    {
      const Hoard hoard;
      parent.connect(server);
      must(server.receive());
      parent.exchange();
      EXPECT_LT(processor_time_of_sleeping(200ms), 50ms);
    }
    EXPECT_EQ(server.next().status, IBV_WC_SUCCESS);
    parent.exchange();
  });
  const Device device;
  const End client(device);
  child.connect(client);
  must(client.send(8));
  child.exchange();
  EXPECT_EQ(client.next().status, IBV_WC_SUCCESS);
  child.exchange();
}

TEST(NoDescriptors, AtTheSenderGiveACompletion) {
  const Child child([](const Child& /*parent*/) {
    const Device device;
    const Hoard hoard;
    const Pair pair(device, {}, {.timeout = 13});
    // UDP needs no more descriptors. A ring does.
    const ibv_wc_status status = pair.client.run(pair.request(IBV_WR_RDMA_WRITE, 8));
    EXPECT_EQ(status, pair.arrived(8) ? IBV_WC_SUCCESS : IBV_WC_RETRY_EXC_ERR);
  });
}

TEST(IdleProcess, Sleeps) {
  const Device device;
  const Pair pair(device);
  ASSERT_TRUE(pair.works());
  std::this_thread::sleep_for(100ms);
  rusage before{};
  rusage after{};
  getrusage(RUSAGE_SELF, &before);
  EXPECT_LT(processor_time_of_sleeping(200ms), 20ms);
  getrusage(RUSAGE_SELF, &after);
  EXPECT_LT(after.ru_nvcsw - before.ru_nvcsw, 20);
}

void use_the_device_and_fault() {
  const Device device;
  const Pair pair(device);
  take_away(pair.server);
  if (pair.client.run(pair.request(IBV_WR_RDMA_WRITE, 8)) != IBV_WC_REM_ACCESS_ERR) std::exit(1);
  std::fputs("survived the peer", stderr);
  std::atomic_ref(pair.server.memory.word()) = 1;
}

TEST(OwnFaultDeathTest, StillEndsTheProgramOrReachesItsHandler) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  // A sanitizer has a handler of its own.
  EXPECT_EXIT((std::signal(SIGSEGV, SIG_DFL), use_the_device_and_fault()), testing::KilledBySignal(SIGSEGV),
              "survived the peer");
  EXPECT_EXIT((std::signal(SIGSEGV, [](int) { _exit(42); }), use_the_device_and_fault()),
              testing::ExitedWithCode(42), "survived the peer");
}

void exit_while_another_thread_gives_up() {
  const Device device;
  const Pair pair(device);
  std::atexit([] {
    std::thread([] {
      std::this_thread::sleep_for(150ms);
      std::exit(9);
    }).detach();
  });
  std::exit(pair.works() ? 0 : 1);
}

TEST(LingerDeathTest, KeepsTheStatusOfTheFirstExit) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_while_another_thread_gives_up(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace verbena::verbs_test
