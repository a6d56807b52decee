// librdmacm, call by call, as its man pages describe it. calls_test.sh runs this under `verbena run`.
#include <fcntl.h>
#include <malloc.h>
#include <rdma/rdma_verbs.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>
#include <vector>

#include "fixtures.hpp"

namespace verbena::rdmacm_test {
namespace {

/// Set RDMACM_TEST_ADDRESS to try the same expectations on another device, such as Soft-RoCE.
const char* const kHere =
    std::getenv("RDMACM_TEST_ADDRESS") ? std::getenv("RDMACM_TEST_ADDRESS") : "127.0.0.1";
constexpr int kNobodyListens = 8;
constexpr int kProgramRejects = 28;

bool is_asleep(pid_t thread) {
  std::string status;
  std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread) + "/stat"), status);
  return status.find(") S ") != std::string::npos;
}

struct RdmaCm : testing::Test {
  Channel server;
  Channel client;
  Id listener = listen_at(server, "0.0.0.0");
  Id active;
  Id passive;

  void finish_handshake() const {
    client.expect(RDMA_CM_EVENT_ESTABLISHED);
    server.expect(RDMA_CM_EVENT_ESTABLISHED);
  }
  void establish(const char* host = kHere) {
    active = connect_to(client, host, port_of(listener));
    passive = accept_next(server);
    finish_handshake();
  }
  void disconnect() const {
    must(rdma_disconnect(active.get()), "rdma_disconnect");
    server.expect(RDMA_CM_EVENT_DISCONNECTED);
    must(rdma_disconnect(passive.get()), "rdma_disconnect");
    client.expect(RDMA_CM_EVENT_DISCONNECTED);
  }
  /// What the passive end receives when the active end sends `text`.
  std::string carry(std::string text) const {
    std::string received(text.size(), '?');
    ibv_mr* region = rdma_reg_msgs(passive.get(), received.data(), received.size());
    must(rdma_post_recv(passive.get(), nullptr, received.data(), received.size(), region), "rdma_post_recv");
    must(rdma_post_send(active.get(), nullptr, text.data(), text.size(), nullptr, IBV_SEND_INLINE),
         "post_send");
    ibv_wc completion{};
    must(rdma_get_send_comp(active.get(), &completion) != 1 || completion.status != IBV_WC_SUCCESS, "send");
    must(rdma_get_recv_comp(passive.get(), &completion) != 1 || completion.status != IBV_WC_SUCCESS,
         "receive");
    rdma_dereg_mr(region);
    return received;
  }
};

TEST_F(RdmaCm, ParametersAndPrivateDataReachThePeer) {
  const std::string question(56, 'q'), answer(196, 'a');
  active = route_to(client, kHere, port_of(listener));
  rdma_conn_param asked = carrying(question);
  asked.responder_resources = 2, asked.initiator_depth = 5, asked.retry_count = 6, asked.rnr_retry_count = 3;
  ASSERT_EQ(rdma_connect(active.get(), &asked), 0);

  const Event request = server.expect(RDMA_CM_EVENT_CONNECT_REQUEST);
  passive.reset(request.id);
  EXPECT_EQ(request.listen_id, listener.get());
  EXPECT_EQ(request.data, question);
  EXPECT_EQ(request.param.conn.responder_resources, 5);
  EXPECT_EQ(request.param.conn.initiator_depth, 2);
  EXPECT_EQ(request.param.conn.qp_num, active->qp->qp_num);
  EXPECT_EQ(port_of(passive), port_of(listener));
  EXPECT_EQ(ntohs(rdma_get_dst_port(passive.get())), port_of(active));
  add_queue_pair(passive);
  rdma_conn_param granted = carrying(answer);
  granted.responder_resources = 4, granted.initiator_depth = 1, granted.rnr_retry_count = 7;
  ASSERT_EQ(rdma_accept(passive.get(), &granted), 0);

  EXPECT_EQ(client.expect(RDMA_CM_EVENT_ESTABLISHED).data, answer);
  server.expect(RDMA_CM_EVENT_ESTABLISHED);
  const ibv_qp_attr ours = attributes_of(active), theirs = attributes_of(passive);
  EXPECT_EQ(std::tuple(ours.max_rd_atomic, ours.max_dest_rd_atomic, ours.rnr_retry), std::tuple(4, 1, 7));
  EXPECT_EQ(std::tuple(ours.timeout, theirs.timeout, theirs.retry_cnt, theirs.rnr_retry),
            std::tuple(17, 17, 6, 3));
  EXPECT_EQ(carry("hello"), "hello");
}

TEST_F(RdmaCm, TooMuchPrivateDataIsRefusedAndTheIdStillWorks) {
  const std::string long_data(57, 'x');
  active = route_to(client, kHere, port_of(listener));
  rdma_conn_param parameters = carrying(long_data);
  EXPECT_EQ(error_of(rdma_connect(active.get(), &parameters)), EINVAL);
  ASSERT_EQ(rdma_connect(active.get(), nullptr), 0);
  passive = accept_next(server);
  finish_handshake();
}

TEST_F(RdmaCm, ARejectionCarriesItsReasonAndData) {
  active = connect_to(client, kHere, port_of(listener));
  passive.reset(server.expect(RDMA_CM_EVENT_CONNECT_REQUEST).id);
  ASSERT_EQ(rdma_reject(passive.get(), "no", 2), 0);
  const Event rejection = client.expect(RDMA_CM_EVENT_REJECTED);
  EXPECT_EQ(rejection.status, kProgramRejects);
  EXPECT_STREQ(rejection.data.c_str(), "no");
  EXPECT_EQ(attributes_of(active).qp_state, IBV_QPS_ERR);
}

TEST_F(RdmaCm, APortWithNoListenerRejects) {
  const uint16_t port = port_of(listener);
  listener.reset();
  active = connect_to(client, kHere, port);
  EXPECT_EQ(client.expect(RDMA_CM_EVENT_REJECTED).status, kNobodyListens);
}

TEST_F(RdmaCm, DestroyingAListenerRejectsWhatItHadNotFetched) {
  active = connect_to(client, kHere, port_of(listener));
  ASSERT_TRUE(server.is_readable(20'000));
  listener.reset();
  EXPECT_FALSE(server.is_readable());
  EXPECT_EQ(client.expect(RDMA_CM_EVENT_REJECTED).status, kProgramRejects);
}

TEST_F(RdmaCm, DestroyingAConnectedIdDisconnectsThePeer) {
  establish();
  passive.reset();
  client.expect(RDMA_CM_EVENT_DISCONNECTED);
}

TEST_F(RdmaCm, RequestsBeyondTheBacklogWaitTheirTurn) {
  listener = listen_at(server, kHere, RDMA_PS_TCP, 1);
  std::vector<Id> ids;
  ids.reserve(6);
  for (int i = 0; i < 3; ++i) ids.push_back(connect_to(client, kHere, port_of(listener)));
  for (int i = 0; i < 3; ++i) ids.emplace_back(server.expect(RDMA_CM_EVENT_CONNECT_REQUEST).id);
  EXPECT_FALSE(client.is_readable());
}

TEST_F(RdmaCm, CallsOutOfOrderAreRefused) {
  const Id id = make_id(client);
  rdma_conn_param parameters{};
  EXPECT_EQ(error_of(rdma_reject(id.get(), nullptr, 0)), EINVAL);
  EXPECT_EQ(error_of(rdma_notify(id.get(), IBV_EVENT_COMM_EST)), EINVAL);
  ASSERT_EQ(bind_to(id, kHere), 0);
  EXPECT_EQ(bind_to(id, kHere), EINVAL);
  EXPECT_EQ(error_of(rdma_resolve_route(id.get(), 1000)), EINVAL);
  EXPECT_EQ(error_of(rdma_connect(id.get(), &parameters)), EINVAL);
  EXPECT_EQ(error_of(rdma_accept(id.get(), &parameters)), EINVAL);
  EXPECT_EQ(error_of(rdma_disconnect(id.get())), EINVAL);
  establish();
  EXPECT_EQ(error_of(rdma_listen(active.get(), 1)), EINVAL);
  EXPECT_EQ(error_of(rdma_notify(passive.get(), IBV_EVENT_COMM_EST)), EISCONN);
}

TEST_F(RdmaCm, BindingFollowsTheRulesOfSockets) {
  EXPECT_EQ(listener->verbs, nullptr);
  EXPECT_EQ(bind_to(make_id(client), kHere, port_of(listener)), EADDRINUSE);
  EXPECT_EQ(bind_to(make_id(client, RDMA_PS_UDP), kHere, port_of(listener)), 0);
  EXPECT_EQ(bind_to(make_id(client), "192.0.2.1"), EADDRNOTAVAIL);

  const Id first = make_id(client), second = make_id(client);
  ASSERT_EQ(set_option(first, RDMA_OPTION_ID_REUSEADDR, 1), 0);
  ASSERT_EQ(set_option(second, RDMA_OPTION_ID_REUSEADDR, 1), 0);
  ASSERT_EQ(bind_to(first, kHere), 0);
  EXPECT_NE(first->verbs, nullptr);
  EXPECT_EQ(bind_to(second, kHere, port_of(first)), 0);
  EXPECT_EQ(error_of(rdma_listen(second.get(), 1)), EADDRINUSE);
}

TEST_F(RdmaCm, AnAddressOutOfReachIsRefused) {
  const Id id = make_id(client);
  EXPECT_EQ(error_of(rdma_resolve_addr(id.get(), nullptr, Address("192.0.2.1", 1).get(), 1000)), ENETUNREACH);
}

TEST_F(RdmaCm, EveryNameOfThisHostConnects) {
  listener = listen_at(server, "::");
  for (const char* host : {kHere, "0.0.0.0", "127.0.1.1", "::1"}) {
    SCOPED_TRACE(host);
    establish(host);
    EXPECT_EQ(rdma_get_peer_addr(passive.get())->sa_family, Address(host, 0).get()->sa_family);
    EXPECT_EQ(carry(host), host);
    disconnect();
  }
}

TEST_F(RdmaCm, AnIpv6ListenerCanExcludeIpv4) {
  listener = make_id(server);
  ASSERT_EQ(set_option(listener, RDMA_OPTION_ID_AFONLY, 1), 0);
  ASSERT_EQ(bind_to(listener, "::"), 0);
  ASSERT_EQ(rdma_listen(listener.get(), 0), 0);
  active = connect_to(client, kHere, port_of(listener));
  EXPECT_EQ(client.expect(RDMA_CM_EVENT_REJECTED).status, kNobodyListens);
}

TEST_F(RdmaCm, OptionsReachTheQueuePair) {
  active = route_to(client, kHere, port_of(listener));
  EXPECT_EQ(set_option(active, RDMA_OPTION_ID_ACK_TIMEOUT, 18), EINVAL);
  EXPECT_EQ(set_option(active, 99, 0), ENOSYS);
  ASSERT_EQ(set_option<uint8_t>(active, RDMA_OPTION_ID_ACK_TIMEOUT, 18), 0);
  ASSERT_EQ(set_option<uint8_t>(active, RDMA_OPTION_ID_TOS, 0x60), 0);
  ASSERT_EQ(rdma_connect(active.get(), nullptr), 0);
  passive = accept_next(server);
  finish_handshake();
  EXPECT_EQ(attributes_of(active).timeout, 18);
  EXPECT_EQ(attributes_of(active).ah_attr.grh.traffic_class, 0x60);
  EXPECT_EQ(attributes_of(passive).ah_attr.grh.traffic_class, 0x60);
}

TEST_F(RdmaCm, MigrationTakesWaitingEventsAlong) {
  const Channel other;
  active = connect_to(client, kHere, port_of(listener));
  ASSERT_TRUE(server.is_readable(20'000));
  ASSERT_EQ(rdma_migrate_id(listener.get(), other.get()), 0);
  EXPECT_FALSE(server.is_readable());
  passive = accept_next(other);
  ASSERT_EQ(rdma_migrate_id(passive.get(), server.get()), 0);
  finish_handshake();
  listener.reset();
}

TEST_F(RdmaCm, ANonBlockingChannelSaysTryAgain) {
  ASSERT_EQ(fcntl(client.get()->fd, F_SETFL, O_NONBLOCK), 0);
  rdma_cm_event* event = nullptr;
  EXPECT_EQ(error_of(rdma_get_cm_event(client.get(), &event)), EAGAIN);
  establish();
  EXPECT_FALSE(client.is_readable());
}

/// rping closes its channel under its event thread, and exits with an error if that thread's call fails.
TEST_F(RdmaCm, ACallUnderWayOutlivesItsDescriptor) {
  const Id id = make_id(client);
  rdma_event_channel waiting{.fd = dup(client.get()->fd)};
  std::atomic<pid_t> waiter_id = 0;
  std::thread waiter([&] {
    waiter_id = gettid();
    rdma_cm_event* event = nullptr;
    ASSERT_EQ(error_of(rdma_get_cm_event(&waiting, &event)), 0);
    rdma_ack_cm_event(event);
  });
  for (int asleep = 0; asleep < 10; asleep = is_asleep(waiter_id) ? asleep + 1 : 0) usleep(2000);
  close(waiting.fd);
  EXPECT_EQ(rdma_resolve_addr(id.get(), nullptr, Address(kHere, 1).get(), 1000), 0);
  waiter.join();
  EXPECT_FALSE(client.is_readable());
}

TEST_F(RdmaCm, AThreadThatWaitsForAnEventCanBeCancelled) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizer takes a cancelled thread's abandoned frames for live ones";
#endif
  pthread_t waiter{};
  const auto wait = [](void* channel) -> void* {
    rdma_cm_event* event = nullptr;
    rdma_get_cm_event(static_cast<rdma_event_channel*>(channel), &event);
    return nullptr;
  };
  ASSERT_EQ(pthread_create(&waiter, nullptr, wait, client.get()), 0);
  pthread_cancel(waiter);
  void* result = nullptr;
  pthread_join(waiter, &result);
  EXPECT_EQ(result, PTHREAD_CANCELED);
  establish();
}

TEST_F(RdmaCm, ADatagramServiceIsLookedUp) {
  listener = listen_at(server, kHere, RDMA_PS_UDP);
  active = connect_to(client, kHere, port_of(listener), RDMA_PS_UDP);
  passive = accept_next(server);
  const Event found = client.expect(RDMA_CM_EVENT_ESTABLISHED);
  EXPECT_EQ(found.param.ud.qp_num, passive->qp->qp_num);
  EXPECT_EQ(found.param.ud.qkey, RDMA_UDP_QKEY);

  const uint16_t port = port_of(listener);
  listener.reset();
  active = connect_to(client, kHere, port, RDMA_PS_UDP);
  EXPECT_NE(client.expect(RDMA_CM_EVENT_UNREACHABLE).status, 0);
}

TEST_F(RdmaCm, AGroupIsJoinedAndLeft) {
  const Id id = make_id(client, RDMA_PS_UDP);
  Address group("239.1.2.3", 0);
  EXPECT_EQ(error_of(rdma_join_multicast(id.get(), group.get(), nullptr)), EINVAL);
  ASSERT_EQ(bind_to(id, kHere), 0);
  EXPECT_EQ(error_of(rdma_join_multicast(id.get(), Address(kHere, 0).get(), nullptr)), EINVAL);
  ASSERT_EQ(rdma_join_multicast(id.get(), group.get(), &group), 0);
  const Event joined = client.expect(RDMA_CM_EVENT_MULTICAST_JOIN);
  EXPECT_EQ(joined.param.ud.private_data, &group);
  EXPECT_EQ(joined.param.ud.qp_num, 0xffffffu);
  EXPECT_EQ(joined.param.ud.ah_attr.grh.dgid.raw[12], 239);
  EXPECT_EQ(rdma_leave_multicast(id.get(), group.get()), 0);

  ASSERT_EQ(rdma_join_multicast(id.get(), group.get(), nullptr), 0);
  EXPECT_EQ(rdma_leave_multicast(id.get(), group.get()), 0);
  EXPECT_FALSE(client.is_readable());
}

/// In a child process: takes a port, connects, and waits to be killed.
[[noreturn]] void connect_and_hold(uint16_t port, uint16_t own_port) {
  alarm(60);
  const Channel channel;
  const Id own = make_id(channel);
  must(bind_to(own, kHere, own_port), "rdma_bind_addr");
  const Id id = connect_to(channel, kHere, port);
  channel.expect(RDMA_CM_EVENT_ESTABLISHED);
  for (;;) pause();
}

TEST_F(RdmaCm, AKilledPeerDisconnectsAndFreesItsPort) {
  constexpr uint16_t kChildsPort = 7471;
  const pid_t child = fork();
  if (child == 0) connect_and_hold(port_of(listener), kChildsPort);
  passive = accept_next(server);
  server.expect(RDMA_CM_EVENT_ESTABLISHED);
  EXPECT_EQ(bind_to(make_id(client), kHere, kChildsPort), EADDRINUSE);
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  EXPECT_EQ(bind_to(make_id(client), kHere, kChildsPort), 0);
  server.expect(RDMA_CM_EVENT_DISCONNECTED);
}

/// A thread that polls also handles what arrives for rdma_cm, and must not end half-way through that.
TEST_F(RdmaCm, PollingIsNoCancellationPoint) {
  const pid_t child = fork();
  if (child == 0) connect_and_hold(port_of(listener), 0);
  passive.reset(server.expect(RDMA_CM_EVENT_CONNECT_REQUEST).id);
  add_queue_pair(passive);
  std::atomic<bool> polling = false, stop = false, finished = false;
  std::thread poller([&] {
    pthread_cancel(pthread_self());
    polling = true;
    for (ibv_wc completion{}; !stop;) ibv_poll_cq(passive->recv_cq, 1, &completion);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
    finished = true;
  });
  while (!polling) usleep(1000);
  EXPECT_EQ(rdma_accept(passive.get(), nullptr), 0);
  EXPECT_NO_THROW(server.expect(RDMA_CM_EVENT_ESTABLISHED));
  stop = true;
  poller.join();
  EXPECT_TRUE(finished);
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
}

TEST_F(RdmaCm, AProcessWithoutDescriptorsIsToldSo) {
  const pid_t child = fork();
  if (child == 0) {
    const rlimit none{};
    setrlimit(RLIMIT_NOFILE, &none);
    _exit(rdma_create_event_channel() == nullptr ? errno : 0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(WEXITSTATUS(status), EMFILE);
}

/// fclose() does not go through close().
TEST_F(RdmaCm, AClosedStreamOfTheDeviceLeavesItsNumberFree) {
  FILE* stream = std::fopen("/dev/infiniband/rdma_cm", "r+");
  ASSERT_NE(stream, nullptr);
  const int number = fileno(stream);
  std::fclose(stream);
  // The device may have freed lower numbers meanwhile.
  std::vector<int> opened;
  while (opened.empty() || opened.back() < number) opened.push_back(open("/dev/null", O_WRONLY | O_CLOEXEC));
  EXPECT_EQ(write(number, "x", 1), 1);
  for (const int each : opened) close(each);
}

TEST_F(RdmaCm, AThousandConnectionsLeaveNothingBehind) {
  const auto descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const auto cycle = [this](int count) {
    for (int i = 0; i < count; ++i) {
      establish();
      disconnect();
      if (i + 1 < count) active.reset(), passive.reset();
    }
    // Time-waits end in order, so these two are the last.
    client.expect(RDMA_CM_EVENT_TIMEWAIT_EXIT);
    server.expect(RDMA_CM_EVENT_TIMEWAIT_EXIT);
    active.reset(), passive.reset();
  };
  establish();
  disconnect();
  active.reset(), passive.reset();
  const auto descriptors_before = descriptors();
  const size_t bytes_before = mallinfo2().uordblks;
  cycle(1000);
  EXPECT_LE(descriptors(), descriptors_before);
  // Tables keep the size of their peak. One leaked queue pair or connection a cycle would be far more.
  EXPECT_LT(mallinfo2().uordblks, bytes_before + 100'000);
}

}  // namespace
}  // namespace verbena::rdmacm_test
