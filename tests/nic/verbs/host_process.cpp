// The library never ends its host, whatever that does with its signals and its memory.
#include <sys/resource.h>
#include <unistd.h>

#include <csetjmp>
#include <csignal>
#include <thread>

#include "child.hpp"

namespace verbena::verbs_test {
namespace {

/// Has this thread meet a fault in a short copy, a long one and an atomic operation.
void expect_faults_to_fail_requests(const Device& device) {
  for (const auto& [verb, length] :
       {std::pair{IBV_WR_RDMA_WRITE, 8}, {IBV_WR_RDMA_WRITE, 3000}, {IBV_WR_ATOMIC_FETCH_AND_ADD, 8}}) {
    for (const bool at_client : {true, false}) {
      const Pair pair(device);
      ASSERT_TRUE(pair.works());
      must(mprotect((at_client ? pair.client : pair.server).memory.at(), 4096, PROT_NONE));
      EXPECT_EQ(pair.client.run(pair.request(verb, length)),
                at_client ? IBV_WC_LOC_PROT_ERR : IBV_WC_REM_ACCESS_ERR);
    }
  }
}

void touch_forbidden_page() {
  const Pages page(4096);
  mprotect(page.at(), page.size(), PROT_NONE);
  *static_cast<volatile char*>(page.at()) = 1;
}

sigset_t every_signal() {
  sigset_t all;
  sigfillset(&all);
  return all;
}

bool is_blocked(int number) {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  return sigismember(&mask, number) == 1;
}

sigjmp_buf after_own_fault;
volatile sig_atomic_t own_faults = 0;
volatile sig_atomic_t mask_was_kept = 0;

TEST(Signals, ALateHandlerGetsTheProgramsFaultsAndNoOthers) {
  const Child child([](const Child&) {
    const Device device;
    struct sigaction wanted {
    }, seen{};
    wanted.sa_sigaction = [](int, siginfo_t*, void*) {
      own_faults = own_faults + 1;
      mask_was_kept = is_blocked(SIGUSR1);
      siglongjmp(after_own_fault, 1);
    };
    wanted.sa_flags = SA_SIGINFO;
    sigaddset(&wanted.sa_mask, SIGUSR1);
    must(sigaction(SIGSEGV, &wanted, &seen));
    EXPECT_EQ(seen.sa_handler, SIG_DFL);
    expect_faults_to_fail_requests(device);
    EXPECT_EQ(own_faults, 0);
    if (sigsetjmp(after_own_fault, 1) == 0) touch_forbidden_page();
    EXPECT_TRUE(own_faults == 1 && mask_was_kept);

    // As Python's subprocess module does.
    if (vfork() == 0) {               // NOLINT(clang-analyzer-security.insecureAPI.vfork)
      std::signal(SIGSEGV, SIG_DFL);  // NOLINT(clang-analyzer-unix.Vfork)
      _exit(0);
    }
    must(sigaction(SIGSEGV, nullptr, &seen));
    EXPECT_EQ(seen.sa_sigaction, wanted.sa_sigaction);
    for (const auto set : {std::signal, sysv_signal}) {
      set(SIGSEGV, [](int) { _exit(70); });
      expect_faults_to_fail_requests(device);
    }
  });
}

TEST(Signals, AThreadThatBlocksThemSurvivesAndSeesThemBlocked) {
  const Child child([](const Child&) {
    const Device device;
    expect_faults_to_fail_requests(device);
    const sigset_t all = every_signal();
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    std::thread(expect_faults_to_fail_requests, std::cref(device)).join();
    expect_faults_to_fail_requests(device);
    EXPECT_TRUE(is_blocked(SIGSEGV) && is_blocked(SIGBUS));
    kill(getpid(), SIGSEGV);
    raise(SIGBUS);
    // Both stay pending, whichever thread meets a fault meanwhile, ours included.
    expect_faults_to_fail_requests(device);
    std::thread(expect_faults_to_fail_requests, std::cref(device)).join();
    const timespec patience{30, 0};
    EXPECT_EQ(sigtimedwait(&all, nullptr, &patience) + sigtimedwait(&all, nullptr, &patience),
              SIGSEGV + SIGBUS);
    expect_faults_to_fail_requests(device);
    pthread_sigmask(SIG_UNBLOCK, &all, nullptr);
    EXPECT_FALSE(is_blocked(SIGSEGV));
  });
}

TEST(Signals, TheProgramsOwnFaultStaysFatalWhereItIsBlocked) {
  const auto fault = [] {
    const Device device;
    std::signal(SIGSEGV, [](int) { _exit(0); });
    const sigset_t all = every_signal();
    sigprocmask(SIG_SETMASK, &all, nullptr);
    expect_faults_to_fail_requests(device);
    touch_forbidden_page();
  };
  EXPECT_EXIT(fault(), testing::KilledBySignal(SIGSEGV), "");
}

TEST(Signals, AReportToAClosedPipeRaisesNone) {
  const Child child([](const Child&) {
    setenv("VERBENA_EXPLAIN", "1", 1);
    const Device device;
    std::array<int, 2> ends{};
    must(pipe(ends.data()));
    close(ends[0]);
    dup2(ends[1], STDERR_FILENO);
    std::signal(SIGPIPE, SIG_DFL);
    EXPECT_EQ(refusal(ibv_reg_mr(device.pd.get(), nullptr, 64, 0)), EFAULT);
  });
}

/// While it lives, malloc() fails.
class FullHeap {
 public:
  FullHeap() {
    getrlimit(RLIMIT_AS, &before_);
    const rlimit none{0, before_.rlim_max};
    setrlimit(RLIMIT_AS, &none);
    for (size_t size = 1 << 20; size >= sizeof(void*); size = size > 1024 ? size / 2 : size - 8) {
      while (void* block = std::malloc(size)) taken_ = new (block) void*(taken_);
    }
  }
  FullHeap(const FullHeap&) = delete;
  ~FullHeap() {
    setrlimit(RLIMIT_AS, &before_);
    while (taken_ != nullptr) std::free(std::exchange(taken_, *static_cast<void**>(taken_)));
  }

 private:
  rlimit before_{};
  void* taken_ = nullptr;
};

TEST(FullHeap, RefusesNewObjectsAndFinishesRequests) {
  const Child child([](const Child&) {
    const Device device;
    Pair pair(device);
    ASSERT_TRUE(pair.works());
    std::vector<Request> requests;
    requests.reserve(100);
    for (int count = 0; count < 100; ++count)
      requests.push_back(pair.request(count % 2 == 0 ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ, 20'000));
    int refused = 0, wrong = 0, done = 0, destroyed = -1;
    {
      const FullHeap full;
      refused = refusal(ibv_create_cq(device.context.get(), 16, nullptr, nullptr, 0));
      wrong = pair.client.modify({}, IBV_QP_SQ_PSN);
      const int posted = pair.client.post_list(requests);
      for (ibv_wc completion{}; posted == 0 && done < 100 && completion.status == IBV_WC_SUCCESS;) {
        done += ibv_poll_cq(pair.client.cq, 1, &completion);
      }
      destroyed = ibv_destroy_qp(pair.server.qp.release());
    }
    EXPECT_EQ(refused, ENOMEM);
    EXPECT_EQ(wrong, EINVAL);
    EXPECT_EQ(done, 100);
    EXPECT_EQ(destroyed, 0);
    EXPECT_TRUE(pair.arrived(20'000));
  });
}

TEST(FullHeap, FailsABatchThatCannotBeStored) {
  const Child child([](const Child&) {
    const Device device;
    const Pair pair(device, {.cap = {1 << 14, 1, 1, 1, 1024}, .operations = IBV_QP_EX_WITH_RDMA_WRITE});
    ibv_qp_ex* batch = ibv_qp_to_qp_ex(pair.client.qp.get());
    int posted = 0;
    {
      const FullHeap full;
      ibv_wr_start(batch);
      for (int count = 0; count < 1 << 14; ++count) {
        ibv_wr_rdma_write(batch, pair.server.mr->rkey, pair.server.memory.address());
        ibv_wr_set_inline_data(batch, pair.client.memory.at(), 1024);
      }
      posted = ibv_wr_complete(batch);
    }
    EXPECT_EQ(posted, ENOMEM);
    EXPECT_TRUE(pair.works());
  });
}

TEST(FullHeap, OverrunsACompletionQueueThatCannotGrow) {
  const Child child([](const Child&) {
    const Device device;
    const End end(device, {.completions = 1 << 20});
    must(end.move_to(IBV_QPS_ERR));
    {
      const FullHeap full;
      ibv_recv_wr work{};
      ibv_recv_wr* refused = nullptr;
      for (int count = 0; count < 1 << 17; ++count) ibv_post_recv(end.qp.get(), &work, &refused);
    }
    EXPECT_EQ(device.event().event_type, IBV_EVENT_CQ_ERR);
  });
}

}  // namespace
}  // namespace verbena::verbs_test
