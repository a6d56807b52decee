// A poll that finds nothing gives its core away, and here the peer runs at just that moment.
#include <sys/syscall.h>

#include <chrono>
#include <utility>

#include "child.hpp"

namespace {
thread_local const verbena::verbs_test::Child* runs_at_next_yield = nullptr;
}  // namespace

extern "C" int sched_yield() noexcept {
  if (const auto* peer = std::exchange(runs_at_next_yield, nullptr)) {
    peer->exchange();
    peer->exchange();
  }
  return static_cast<int>(syscall(SYS_sched_yield));
}

namespace verbena::verbs_test {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// libfabric takes an empty poll and then a disconnection to mean that its last SEND has failed.
TEST(Polling, IsNotEmptyIfAMessageCameWhileItGaveWay) {
  const char* link = std::getenv("VERBENA_LINK");
  if (link != nullptr && std::string_view(link) == "udp") GTEST_SKIP() << "a poll passes over an idle socket";
  constexpr int kRounds = 3;
  const Child child([](const Child& parent) {
    const Device device;
    const End sender(device);
    const Target target = parent.connect(sender);
    EXPECT_EQ(sender.run({IBV_WR_RDMA_WRITE, {sender.part(8)}, target}), IBV_WC_SUCCESS);
    parent.exchange();
    for (int round = 0; round < kRounds; ++round) {
      parent.exchange();
      must(sender.send(8));
      parent.exchange();
      EXPECT_EQ(sender.next().status, IBV_WC_SUCCESS);
    }
  });
  const Device device;
  const End receiver(device);
  child.connect(receiver);
  child.exchange();
  int yields = 0;
  const auto give_up_at = Clock::now() + 10s;
  for (int round = 0; round < kRounds; ++round) {
    must(receiver.receive());
    ibv_wc completion{};
    // Until the NIC's thread has left the work to this one.
    for (const auto end = Clock::now() + 5ms; Clock::now() < end;) ibv_poll_cq(receiver.cq, 1, &completion);
    int found = 0;
    for (runs_at_next_yield = &child; runs_at_next_yield != nullptr && Clock::now() < give_up_at;)
      found = ibv_poll_cq(receiver.cq, 1, &completion);
    if (runs_at_next_yield == nullptr) {
      ++yields;
      EXPECT_EQ(found, 1);
    } else {
      sched_yield();
    }
    if (found == 0) receiver.next();
  }
  if (yields == 0) GTEST_SKIP() << "polls are too slow here to count as waiting, as under ThreadSanitizer";
}

}  // namespace
}  // namespace verbena::verbs_test
