// What Verbena adds to a verbs device. faults_test.sh runs the Explained tests with --explain, and each
// Cued test by itself, with the --fault that it reads from the comment above the test.
#include <fmt/core.h>
#include <sys/resource.h>

#include <map>
#include <sstream>

#include "fixtures.hpp"

namespace verbena::verbs_test {
namespace {

class Explained : public WithDevice {
 protected:
  /// Expects `action` to print one line for each list, with all of its words.
  static void expect_lines(const std::function<void()>& action,
                           const std::vector<std::vector<std::string>>& lines) {
    testing::internal::CaptureStderr();
    EXPECT_NO_THROW(action());
    const std::string printed = testing::internal::GetCapturedStderr();
    SCOPED_TRACE(printed);
    std::istringstream stream(printed);
    std::string line;
    for (const auto& words : lines) {
      ASSERT_TRUE(std::getline(stream, line));
      EXPECT_TRUE(line.starts_with("verbena: "));
      for (const std::string& word : words) EXPECT_NE(line.find(word), std::string::npos) << word;
    }
    EXPECT_FALSE(std::getline(stream, line));
  }
  static std::string name_of(const End& end) { return fmt::format("{:#x}", end.qp->qp_num); }
};

TEST_F(Explained, NothingThatSucceeds) {
  expect_lines([&] { EXPECT_TRUE(Pair(Device()).works()); }, {});
  ibv_gid_entry unused{};
  expect_lines([&] { EXPECT_EQ(ibv_query_gid_ex(context, kPort, 15, &unused, 0), ENODATA); }, {});
}

TEST_F(Explained, TheMissingAttribute) {
  const End end(device);
  expect_lines(
      [&] { end.modify({.qp_state = IBV_QPS_INIT}, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS); },
      {{"ibv_modify_qp", name_of(end), "EINVAL", "RESET to INIT", "IBV_QP_PORT"}});
}

TEST_F(Explained, RefusedCallsWithTheirValues) {
  const Pair pair(device, {.cap = {1, 1, 1, 1, 64}});
  const End& client = pair.client;
  expect_lines([&] { ibv_reg_mr(pd, client.memory.at(), 8, IBV_ACCESS_REMOTE_WRITE); },
               {{"ibv_reg_mr", "EINVAL", "IBV_ACCESS_LOCAL_WRITE"}});
  expect_lines([&] { ibv_create_cq(context, -5, nullptr, nullptr, 0); }, {{"ibv_create_cq", "cqe is -5"}});
  expect_lines([&] { ibv_destroy_cq(client.cq); }, {{"ibv_destroy_cq", "EBUSY", name_of(client)}});
  expect_lines([&] { ibv_import_pd(context, 1); }, {{"ibv_import_pd", "EOPNOTSUPP"}});
  Request too_long = pair.request(IBV_WR_SEND, 65, 31);
  too_long.send_flags |= IBV_SEND_INLINE;
  expect_lines([&] { client.post(too_long); },
               {{"ibv_post_send", name_of(client), "wr_id 31", "65 bytes", "64"}});
  must(client.receive());
  expect_lines([&] { client.receive(); }, {{"ibv_post_recv", "ENOMEM", "full"}});
}

TEST_F(Explained, HowFarPastWhichRegion) {
  const Pair pair(device, {.bytes = 4096});
  expect_lines(
      [&] {
        pair.client.run({IBV_WR_RDMA_WRITE, {pair.client.part(100)}, pair.server.target(4000), 5});
      },
      {{name_of(pair.server), "4 bytes past",
        fmt::format("4096 bytes at {:#x}", pair.server.memory.address())},
       {name_of(pair.client), "REM_ACCESS_ERR", "wr_id 5", fmt::format("{:#x}", pair.server.mr->rkey)}});
}

TEST_F(Explained, TheAccessFlag) {
  Pair pair(device);
  pair.server.mr = own(ibv_reg_mr(pd, pair.server.memory.at(), 64, IBV_ACCESS_LOCAL_WRITE));
  expect_lines([&] { pair.client.run(pair.request(IBV_WR_RDMA_READ, 8)); },
               {{"lacks IBV_ACCESS_REMOTE_READ"}, {"REM_ACCESS_ERR"}});
}

TEST_F(Explained, EachFailedCompletionButNoFlush) {
  const Pair stale(device), unready(device, {}, {.rnr_retry = 0}), cramped(device);
  must(stale.client.receive());
  expect_lines(
      [&] {
        stale.client.run({IBV_WR_SEND, {{stale.client.memory.address(), 8, 0xbad00}}});
      },
      {{"LOC_PROT_ERR", "0xbad00", "no region"}});
  expect_lines([&] { unready.client.run(unready.request(IBV_WR_SEND, 8)); },
               {{"RNR_RETRY_EXC_ERR", "rnr_retry is 0"}});
  must(cramped.server.receive({cramped.server.part(10)}));
  expect_lines([&] { cramped.client.run(cramped.request(IBV_WR_SEND, 11)); },
               {{"LOC_LEN_ERR", "11 bytes", "receive of 10"}, {"REM_INV_REQ_ERR"}});
  const Pair short_atomic(device);
  expect_lines([&] { short_atomic.client.run(short_atomic.request(IBV_WR_ATOMIC_FETCH_AND_ADD, 4)); },
               {{"LOC_LEN_ERR", "8 bytes"}});
}

TEST_F(Explained, MessagesThatAreDropped) {
  const End sender(device), unready(device), unreliable(device, {IBV_QPT_UC});
  unready.connect(sender.qp->qp_num, {.last_state = IBV_QPS_INIT});
  unreliable.connect(sender.qp->qp_num);
  for (const auto& [peer, cause] : {std::pair{&unready, "in INIT"}, {&unreliable, "another qp_type"}}) {
    must(sender.move_to(IBV_QPS_RESET));
    sender.connect(peer->qp->qp_num, {.timeout = 1, .retry_count = 0});
    testing::internal::CaptureStderr();
    EXPECT_EQ(sender.run({IBV_WR_SEND, {}}), IBV_WC_RETRY_EXC_ERR);
    EXPECT_TRUE(Pair(device).works());
    EXPECT_NE(testing::internal::GetCapturedStderr().find(cause), std::string::npos) << cause;
  }
  for (const ibv_qp_type type : {IBV_QPT_UC, IBV_QPT_UD}) {
    const Pair pair(device, {type});
    const auto send_twice = [&] {
      for (int count = 0; count < 2; ++count)
        EXPECT_EQ(pair.client.run(pair.request(IBV_WR_SEND, 8)), IBV_WC_SUCCESS);
      EXPECT_TRUE(Pair(device).works());
    };
    expect_lines(send_twice, {{name_of(pair.server), "no receive is posted"}});
  }
}

TEST_F(Explained, AnOverrun) {
  const Pair pair(device, {.completions = 1}, {}, {});
  const auto overrun = [&] {
    std::vector<Request> writes(10, pair.request(IBV_WR_RDMA_WRITE, 8));
    must(pair.client.post_list(writes));
    EXPECT_TRUE(pair.client.reaches(IBV_QPS_ERR));
    device.event();
  };
  expect_lines(overrun, {{name_of(pair.client), "1 entries overran"}});
}

TEST_F(Explained, TheKeyThatASendCannotInvalidate) {
  const Pair pair(device);
  must(pair.server.receive());
  Request send(IBV_WR_SEND_WITH_INV, {pair.client.part(8)});
  send.invalidate_rkey = 0xbad00;
  expect_lines(
      [&] { pair.client.run(send); },
      {{"key 0xbad00 cannot be invalidated"},
       {"REM_ACCESS_ERR", "key 0xbad00", fmt::format("8 bytes from {:#x}", pair.client.memory.address())}});
}

TEST_F(Explained, ASendQueueThatHardwareWouldNeverEmpty) {
  const Pair pair(device, {.cap = {4, 1, 1, 1}});
  Request silent = pair.request(IBV_WR_RDMA_WRITE, 8);
  silent.send_flags = 0;
  const auto post = [&](int count) {
    while (count-- > 0) must(eventually([&] { return pair.client.post(silent) == 0; }) ? 0 : ETIMEDOUT);
  };
  expect_lines([&] { post(3); }, {});
  ASSERT_EQ(pair.client.run(pair.request(IBV_WR_RDMA_WRITE, 8)), IBV_WC_SUCCESS);
  expect_lines([&] { post(3); }, {});
  expect_lines([&] { post(1); }, {{name_of(pair.client), "4 requests", "IBV_SEND_SIGNALED"}});
}

TEST_F(Explained, AQueuePairFromBeforeFork) {
  const Pair pair(device);
  EXPECT_EXIT(std::exit(pair.client.send(8)), testing::ExitedWithCode(EINVAL), "ibv_post_send.*before fork");
  EXPECT_TRUE(pair.works());
}

TEST_F(Explained, WhatIsLeftAtClose) {
  Device closing;
  std::ignore = closing.pd.release();
  expect_lines([&] { closing.context.reset(); }, {{"ibv_close_device", "leaked protection domain"}});
}

/// The script reads what the exit prints.
TEST(Leaks, AnEnd) {
  static const End& end = *new End(*new Device, {.bytes = 8192});
  EXPECT_EQ(end.query().qp_state, IBV_QPS_RESET);
}

/// Made before the device is first opened, so destroyed after whatever that registers to run at exit.
std::unique_ptr<Device> freed_at_exit;

TEST(Leaks, NotWhatAStaticDestructorFrees) {
  freed_at_exit = std::make_unique<Device>();
  EXPECT_EQ(freed_at_exit->port().state, IBV_PORT_ACTIVE);
}

TEST(Limits, CostNoMemoryUntilTheyAreUsed) {
  const Device device;
  const ibv_device_attr limits = device.attributes().orig_attr;
  const auto peak_kibibytes = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
  };
  const long before = peak_kibibytes();
  ibv_srq_init_attr largest{
      .attr = {static_cast<uint32_t>(limits.max_srq_wr), static_cast<uint32_t>(limits.max_srq_sge)}};
  const auto srq = own(ibv_create_srq(device.pd.get(), &largest));
  EXPECT_TRUE(Pair(device, {.completions = limits.max_cqe, .srq = srq.get()}).works());
  // Its gather lists alone span 512 MiB. The margin is for a sanitizer's shadow of them.
  EXPECT_LT(peak_kibibytes() - before, 256 << 10);
}

class Cued : public WithDevice {
 protected:
  ibv_wc_status write(const Pair& through, size_t offset = 0) const {
    return through.client.run({IBV_WR_RDMA_WRITE, {through.client.part(8)}, through.server.target(offset)});
  }
};

// --fault request:3:REM_ACCESS_ERR
TEST_F(Cued, Request) {
  const Pair pair(device);
  must(pair.client.receive(4));
  for (uint64_t id = 0; id < 4; ++id) {
    must(pair.client.post({IBV_WR_RDMA_WRITE, {pair.client.part(8)}, pair.server.target(8 * id), id}));
  }
  std::map<uint64_t, ibv_wc_status> statuses;
  for (int count = 0; count < 5; ++count) {
    const ibv_wc completion = pair.client.next();
    statuses[completion.wr_id] = completion.status;
  }
  EXPECT_EQ(statuses, (decltype(statuses){{0, IBV_WC_SUCCESS},
                                          {1, IBV_WC_SUCCESS},
                                          {2, IBV_WC_REM_ACCESS_ERR},
                                          {3, IBV_WC_WR_FLUSH_ERR},
                                          {4, IBV_WC_WR_FLUSH_ERR}}));
  EXPECT_EQ(pair.client.query().qp_state, IBV_QPS_ERR);
  EXPECT_TRUE(pair.arrived(8, 8));
  EXPECT_EQ(pair.server.memory.word(16) | pair.server.memory.word(24), 0U);
  EXPECT_EQ(write(Pair(device)), IBV_WC_SUCCESS);
}

// --fault request:1:LOC_PROT_ERR,request:2
TEST_F(Cued, DatagramAndBuiltRequest) {
  const Pair datagrams(device, {IBV_QPT_UD}), built(device, {.operations = IBV_QP_EX_WITH_SEND});
  EXPECT_EQ(datagrams.client.run(datagrams.request(IBV_WR_SEND, 8)), IBV_WC_LOC_PROT_ERR);
  EXPECT_EQ(datagrams.client.query().qp_state, IBV_QPS_SQE);
  ibv_qp_ex* qp = ibv_qp_to_qp_ex(built.client.qp.get());
  ibv_wr_start(qp);
  ibv_wr_send(qp);
  must(ibv_wr_complete(qp));
  EXPECT_EQ(built.client.next().status, IBV_WC_RETRY_EXC_ERR);
}

// --fault qp-error:2
TEST_F(Cued, QueuePairErrorAtARequest) {
  const Pair pair(device);
  EXPECT_EQ(write(pair), IBV_WC_SUCCESS);
  EXPECT_EQ(write(pair, 8), IBV_WC_WR_FLUSH_ERR);
  const ibv_async_event event = device.event();
  EXPECT_EQ(std::tuple(event.event_type, event.element.qp),
            std::tuple(IBV_EVENT_QP_FATAL, pair.client.qp.get()));
  EXPECT_EQ(pair.server.memory.word(8), 0U);
}

// --fault qp-error:2s
TEST_F(Cued, QueuePairErrorAtATime) {
  const End idle(device), unused(device);
  idle.connect(2);
  must(idle.receive());
  EXPECT_EQ(device.event().event_type, IBV_EVENT_QP_FATAL);
  EXPECT_EQ(idle.next().status, IBV_WC_WR_FLUSH_ERR);
  EXPECT_EQ(unused.query().qp_state, IBV_QPS_RESET);
}

// --fault port-down:2
TEST_F(Cued, PortDownForGood) {
  const Device other;
  const Pair pair(device, {}, {.timeout = 12});
  EXPECT_EQ(write(pair), IBV_WC_SUCCESS);
  EXPECT_EQ(write(pair, 8), IBV_WC_RETRY_EXC_ERR);
  for (const Device* told : {&std::as_const(device), &other}) {
    const ibv_async_event event = told->event();
    EXPECT_EQ(std::tuple(event.event_type, event.element.port_num), std::tuple(IBV_EVENT_PORT_ERR, 1));
  }
  EXPECT_EQ(device.port().state, IBV_PORT_DOWN);
  EXPECT_EQ(pair.server.memory.word(8), 0U);
}

// --fault port-down:1:50ms
TEST_F(Cued, PortDownAndUp) {
  const Pair pair(device, {}, {.timeout = 15});
  EXPECT_EQ(write(pair), IBV_WC_SUCCESS);
  EXPECT_EQ(device.event().event_type, IBV_EVENT_PORT_ERR);
  EXPECT_EQ(device.event().event_type, IBV_EVENT_PORT_ACTIVE);
  EXPECT_EQ(device.port().state, IBV_PORT_ACTIVE);
  EXPECT_TRUE(pair.arrived(8));
}

// --fault port-down:1s:10ms
TEST_F(Cued, PortDownAtATime) {
  EXPECT_EQ(device.event().event_type, IBV_EVENT_PORT_ERR);
  EXPECT_EQ(device.event().event_type, IBV_EVENT_PORT_ACTIVE);
  EXPECT_TRUE(Pair(device).works());
}

// --fault registration:2
TEST_F(Cued, Registration) {
  const Pages pages(4096);
  for (const int code : {0, ENOMEM, 0}) EXPECT_EQ(refusal(ibv_reg_mr(pd, pages.at(), 64, 0)), code);
}

}  // namespace
}  // namespace verbena::verbs_test
