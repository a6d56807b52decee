// Peers that are stopped, slow or gone: only the last may fail a request.
#include <chrono>
#include <csignal>
#include <list>
#include <thread>

#include "child.hpp"
#include "fixtures.hpp"

namespace verbena::verbs_test {
namespace {

using namespace std::chrono_literals;

/// One time-out, of the shortest kind, would fail it.
constexpr Connection kNoRetry{.timeout = 1, .retry_count = 0};

void stop(const Child& child) {
  kill(child.id(), SIGSTOP);
  int status = 0;
  waitpid(child.id(), &status, WUNTRACED);
}

/// Stays in a call that is no verb until the parent is done.
void serve_passively(const Child& parent, const Shape& shape) {
  const Device device;
  const End server(device, shape);
  parent.connect(server, kNoRetry);
  must(server.receive());
  parent.exchange();
  parent.exchange();
}

TEST(StoppedPeer, CompletesEverythingOnceItGoesOn) {
  const Shape shape{.bytes = 4 << 20};
  const Child child([&](const Child& parent) { serve_passively(parent, shape); });
  const Device device;
  const End client(device, shape);
  const Target target = child.connect(client, kNoRetry);
  child.exchange();
  stop(child);
  must(client.send(8));
  must(client.post({IBV_WR_RDMA_READ, {client.part(100'000)}, target}));
  must(client.post({IBV_WR_RDMA_WRITE, {client.part(4 << 20)}, target}));
  std::this_thread::sleep_for(800ms);  // A full ring starts to drop packets in this time.
  EXPECT_TRUE(client.stays_quiet());
  kill(child.id(), SIGCONT);
  for (int i = 0; i < 3; ++i) EXPECT_EQ(client.next().status, IBV_WC_SUCCESS);
  child.exchange();
}

TEST(StoppedPeer, FailsTheRequestWhenItIsKilled) {
  const Child child([](const Child& parent) { serve_passively(parent, {}); }, SIGKILL);
  const Device device;
  const End client(device);
  child.connect(client, kImpatient);
  child.exchange();
  stop(child);
  must(client.send(8));
  std::this_thread::sleep_for(100ms);
  EXPECT_TRUE(client.stays_quiet());
  kill(child.id(), SIGKILL);
  EXPECT_EQ(client.next().status, IBV_WC_RETRY_EXC_ERR);
}

TEST(LivePeer, FailsRequestsToADestroyedQueuePairBesideABusyOne) {
  const Shape shape{.bytes = 1 << 20};
  const Child child([&](const Child& parent) {
    const Device device;
    const End busy(device, shape);
    End doomed(device);
    parent.connect(busy);
    parent.connect(doomed);
    doomed.qp.reset();
    parent.exchange();
    parent.exchange();
  });
  const Device device;
  const End busy(device, shape);
  const End orphan(device);
  const Request read(IBV_WR_RDMA_READ, {busy.part(1 << 20)}, child.connect(busy));
  child.connect(orphan, kImpatient);
  child.exchange();
  for (int i = 0; i < 8; ++i) must(busy.post(read));
  must(orphan.send(8));
  ibv_wc failure{};
  for (const auto end = std::chrono::steady_clock::now() + 20s;
       ibv_poll_cq(orphan.cq, 1, &failure) == 0 && std::chrono::steady_clock::now() < end;) {
    ASSERT_EQ(busy.run(read), IBV_WC_SUCCESS);
  }
  EXPECT_EQ(failure.status, IBV_WC_RETRY_EXC_ERR);
  child.exchange();
}

TEST(LivePeer, AnswersReadsThatQueueForLongerThanTheirTimeOut) {
  constexpr int kQueuePairs = 600;
  const Shape shape{.cap = {2, 1, 1, 1, 0}, .completions = 2, .bytes = 128 << 10};
  const Child child([&](const Child& parent) {
    const Device device;
    std::list<End> servers;
    for (int i = 0; i < kQueuePairs; ++i) parent.connect(servers.emplace_back(device, shape), kNoRetry);
    parent.exchange();
  });
  const Device device;
  std::list<std::pair<End, Target>> clients;
  for (int i = 0; i < kQueuePairs; ++i) {
    auto& [end, target] =
        clients.emplace_back(std::piecewise_construct, std::tie(device, shape), std::tuple());
    target = child.connect(end, kNoRetry);
  }
  for (const auto& [end, target] : clients) must(end.post({IBV_WR_RDMA_READ, {end.part(128 << 10)}, target}));
  for (const auto& [end, target] : clients) ASSERT_EQ(end.next().status, IBV_WC_SUCCESS);
  child.exchange();
}

/// After a ping-pong, the receiver's acknowledgements wait for its answers.
void leave_after_last_message(void (*leave)(), int last_signal) {
  constexpr int kRounds = 500;
  const auto take_message = [](const End& end) {
    ibv_wc completion{};
    while (ibv_poll_cq(end.cq, 1, &completion) == 0 || completion.opcode != IBV_WC_RECV) {
      must(completion.status == IBV_WC_SUCCESS ? 0 : EIO, "a message");
    }
    must(end.receive());
  };
  const Child child(
      [&](const Child& parent) {
        const Device device;
        const End server(device);
        parent.connect(server);
        must(server.receive());
        for (int round = 0; round < kRounds; ++round) {
          take_message(server);
          must(server.send(8));
        }
        take_message(server);
        leave();
      },
      last_signal);
  const Device device;
  const End client(device);
  child.connect(client, {.timeout = 12, .retry_count = 2});
  must(client.receive());
  for (int round = 0; round < kRounds; ++round) {
    must(client.send(8));
    take_message(client);
  }
  must(client.send(8, 2));
  ibv_wc last = client.next();
  while (last.wr_id != 2) last = client.next();
  EXPECT_EQ(last.status, IBV_WC_SUCCESS);
}

TEST(LeavingPeer, HasAcknowledgedWhatItPolled) {
  leave_after_last_message([] { _exit(0); }, 0);
  leave_after_last_message([] { std::quick_exit(0); }, 0);
  leave_after_last_message([] { execlp("true", "true", nullptr); }, 0);
}

TEST(LeavingPeer, HasAcknowledgedWhatItPolledWhenItIsKilled) {
  const char* link = std::getenv("VERBENA_LINK");
  if (link != nullptr && std::string_view(link) == "udp") GTEST_SKIP() << "only a ring outlives its writer";
  leave_after_last_message([] { raise(SIGKILL); }, SIGKILL);
}

}  // namespace
}  // namespace verbena::verbs_test
