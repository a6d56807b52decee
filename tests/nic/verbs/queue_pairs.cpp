// Queue pairs and shared receive queues: their states, limits, flushes and events.
#include "fixtures.hpp"

namespace verbena::verbs_test {
namespace {

using QueuePairs = WithDevice;

TEST_F(QueuePairs, ReportWhatWasSet) {
  const Pair pair(device, {.signal_all = true}, {.timeout = 19, .retry_count = 5, .rnr_retry = 6, .psn = 77});
  ibv_qp_attr found{};
  ibv_qp_init_attr initial{};
  must(ibv_query_qp(pair.client.qp.get(), &found, 2 * IBV_QP_DEST_QPN - 1, &initial));
  EXPECT_EQ(std::tuple(found.qp_state, found.path_mtu, found.dest_qp_num, found.qp_access_flags),
            std::tuple(IBV_QPS_RTS, IBV_MTU_1024, pair.server.qp->qp_num, kRemoteAccess));
  EXPECT_EQ(std::tuple(found.sq_psn, found.rq_psn), std::tuple(77U, 77U));
  EXPECT_EQ((std::vector<int>{found.timeout, found.retry_cnt, found.rnr_retry, found.min_rnr_timer,
                              found.max_rd_atomic, found.max_dest_rd_atomic, found.port_num}),
            (std::vector{19, 5, 6, 12, 4, 4, 1}));
  EXPECT_EQ(found.ah_attr.grh.dgid.global.interface_id, device.gid().global.interface_id);
  EXPECT_EQ(std::tuple(initial.qp_context, initial.send_cq, initial.qp_type, initial.sq_sig_all),
            std::tuple(&pair.client, pair.client.cq, IBV_QPT_RC, 1));
  EXPECT_GE(initial.cap.max_send_wr, Shape{}.cap.max_send_wr);
  EXPECT_EQ(initial.cap.max_inline_data, pair.client.granted.max_inline_data);
}

TEST_F(QueuePairs, RefuseWrongTransitionsAndChangeNothing) {
  const End end(device);
  constexpr int kToInit = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
  const ibv_qp_attr init{.qp_state = IBV_QPS_INIT, .port_num = kPort};
  EXPECT_EQ(end.move_to(IBV_QPS_RTR), EINVAL);
  EXPECT_EQ(end.move_to(IBV_QPS_RTS), EINVAL);
  EXPECT_EQ(end.modify(init, kToInit & ~IBV_QP_PORT), EINVAL);
  EXPECT_EQ(end.modify(init, kToInit | IBV_QP_SQ_PSN), EINVAL);
  EXPECT_EQ(end.modify(init, kToInit | IBV_QP_QKEY), EINVAL);
  EXPECT_EQ(end.modify({.qp_state = IBV_QPS_INIT, .port_num = 2}, kToInit), EINVAL);
  EXPECT_EQ(end.query().qp_state, IBV_QPS_RESET);
  must(end.modify(init, kToInit));
  EXPECT_EQ(end.move_to(IBV_QPS_RTR), EINVAL);
  must(end.move_to(IBV_QPS_ERR));
  EXPECT_EQ(end.modify(init, kToInit), EINVAL);
}

TEST_F(QueuePairs, RefuseValuesOutOfRange) {
  const End end(device);
  end.connect(2, {.last_state = IBV_QPS_RTR});
  constexpr int kToSend = IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                          IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
  const auto too_deep = static_cast<uint8_t>(device.attributes().orig_attr.max_qp_init_rd_atom + 1);
  EXPECT_EQ(end.modify({.qp_state = IBV_QPS_RTS, .max_rd_atomic = too_deep}, kToSend), EINVAL);
  EXPECT_EQ(end.modify({.qp_state = IBV_QPS_RTS, .timeout = 32}, kToSend), EINVAL);
  EXPECT_EQ(end.modify({.qp_state = IBV_QPS_RTS, .sq_psn = UINT32_MAX}, kToSend), 0);
  EXPECT_EQ(end.query().sq_psn, 0xffffffU);
}

TEST_F(QueuePairs, RefuseReceivesInReset) { EXPECT_EQ(End(device).receive(), EINVAL); }

TEST_F(QueuePairs, RefuseSendsBeforeRts) {
  for (const ibv_qp_state state : {IBV_QPS_RESET, IBV_QPS_INIT, IBV_QPS_RTR}) {
    const End end(device);
    end.connect(2, {.last_state = state});
    EXPECT_EQ(end.send(8), EINVAL) << state;
  }
}

TEST_F(QueuePairs, NameTheFirstRequestThatTheyRefuse) {
  const Pair pair(device);
  const End& client = pair.client;
  Request first = pair.request(IBV_WR_RDMA_WRITE, 8, 1), third = pair.request(IBV_WR_RDMA_WRITE, 8, 3);
  Request second(IBV_WR_RDMA_WRITE, std::vector(client.granted.max_send_sge + 1, client.part(1)));
  first.next = second.linked();
  second.next = third.linked();
  ibv_send_wr* bad = nullptr;
  EXPECT_EQ(ibv_post_send(client.qp.get(), first.linked(), &bad), EINVAL);
  EXPECT_EQ(bad, &second);
  EXPECT_EQ(client.next().wr_id, 1U);
  EXPECT_TRUE(client.stays_quiet());
  EXPECT_EQ(client.receive(std::vector(client.granted.max_recv_sge + 1, client.part(1))), EINVAL);
}

TEST_F(QueuePairs, HoldExactlyWhatWasGranted) {
  const Pair pair(device, {.cap = {5, 5, 1, 1}});
  const End& client = pair.client;
  for (uint32_t count = 0; count < client.granted.max_send_wr; ++count) ASSERT_EQ(client.send(8), 0);
  EXPECT_EQ(client.send(8), ENOMEM);
  for (uint32_t count = 0; count < client.granted.max_recv_wr; ++count) ASSERT_EQ(client.receive(), 0);
  EXPECT_EQ(client.receive(), ENOMEM);
}

TEST_F(QueuePairs, CompleteOnlySignalledRequests) {
  for (const bool signal_all : {false, true}) {
    const Pair pair(device, {.signal_all = signal_all});
    Request silent = pair.request(IBV_WR_RDMA_WRITE, 8, 1);
    silent.send_flags = 0;
    must(pair.client.post(silent));
    must(pair.client.post(pair.request(IBV_WR_RDMA_WRITE, 8, 2)));
    EXPECT_EQ(pair.client.next().wr_id, signal_all ? 1U : 2U);
  }
}

TEST_F(QueuePairs, FlushEachReceiveOnceAndInOrder) {
  for (const ibv_qp_type type : {IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD}) {
    const Pair pair(device, {type});
    const End& server = pair.server;
    for (uint64_t id = 0; id < 100; ++id) must(server.receive(id));
    must(server.move_to(IBV_QPS_ERR));
    for (uint64_t id = 0; id < 100; ++id) {
      const ibv_wc flushed = server.next();
      ASSERT_EQ(std::tuple(flushed.wr_id, flushed.status, flushed.qp_num),
                std::tuple(id, IBV_WC_WR_FLUSH_ERR, server.qp->qp_num));
    }
    EXPECT_TRUE(server.stays_quiet());
  }
  EXPECT_TRUE(device.has_no_event());
}

TEST_F(QueuePairs, FlushWhatIsPostedInTheErrorState) {
  const Pair pair(device);
  must(pair.client.move_to(IBV_QPS_ERR));
  EXPECT_EQ(pair.client.run(pair.request(IBV_WR_SEND, 8)), IBV_WC_WR_FLUSH_ERR);
  must(pair.client.receive());
  EXPECT_EQ(pair.client.next().status, IBV_WC_WR_FLUSH_ERR);
}

TEST_F(QueuePairs, FailOneRequestAndFlushTheRestEvenIfUnsignalled) {
  const Pair pair(device);
  std::vector requests(4, pair.request(IBV_WR_RDMA_WRITE, 8));
  for (size_t index = 0; index < requests.size(); ++index) {
    requests[index].wr_id = index;
    requests[index].send_flags = 0;
    requests[index].wr.rdma.remote_addr += 8 * index;
    if (index > 0) requests[index - 1].next = requests[index].linked();
  }
  requests[1].wr.rdma.rkey ^= 1;
  must(pair.client.post(requests[0]));
  for (uint64_t id = 1; id < requests.size(); ++id) {
    const ibv_wc completion = pair.client.next();
    EXPECT_EQ(std::tuple(completion.wr_id, completion.status),
              std::tuple(id, id == 1 ? IBV_WC_REM_ACCESS_ERR : IBV_WC_WR_FLUSH_ERR));
  }
  EXPECT_TRUE(pair.arrived(8));
  EXPECT_EQ(pair.server.memory.text(24, 8), std::string(24, '\0'));
}

TEST_F(QueuePairs, RaiseAnEventAtTheResponderOfABadRequest) {
  for (const bool misaligned : {false, true}) {
    const Pair pair(device);
    Target target = pair.server.target(misaligned ? 4 : 0);
    target.key ^= misaligned ? 0 : 1;
    EXPECT_NE(pair.client.run({IBV_WR_ATOMIC_FETCH_AND_ADD, {pair.client.part(8)}, target}), IBV_WC_SUCCESS);
    const ibv_async_event event = device.event();
    EXPECT_EQ(event.event_type, misaligned ? IBV_EVENT_QP_REQ_ERR : IBV_EVENT_QP_ACCESS_ERR);
    EXPECT_EQ(event.element.qp, pair.server.qp.get());
    EXPECT_EQ(pair.server.query().qp_state, IBV_QPS_ERR);
  }
}

TEST_F(QueuePairs, ReceiveInRtrAndSaySo) {
  const End client(device), server(device);
  client.connect(server.qp->qp_num);
  server.connect(client.qp->qp_num, {.last_state = IBV_QPS_RTR});
  for (int count = 0; count < 2; ++count) {
    ASSERT_EQ(client.run({IBV_WR_RDMA_READ, {client.part(8)}, server.target()}), IBV_WC_SUCCESS);
  }
  EXPECT_EQ(device.event().event_type, IBV_EVENT_COMM_EST);
  EXPECT_TRUE(device.has_no_event());
}

TEST_F(QueuePairs, RetryUntilThePeerIsReady) {
  const End client(device), server(device);
  client.connect(server.qp->qp_num, {.timeout = 16});
  must(client.post({IBV_WR_RDMA_WRITE, {client.part(8)}, server.target()}));
  EXPECT_TRUE(client.stays_quiet());
  server.connect(client.qp->qp_num);
  EXPECT_EQ(client.next().status, IBV_WC_SUCCESS);
}

TEST_F(QueuePairs, MayConnectToThemselves) {
  const End end(device);
  end.connect(end.qp->qp_num);
  end.memory.word() = 42;
  ASSERT_EQ(end.run({IBV_WR_RDMA_READ, {end.part(8, 8)}, end.target()}), IBV_WC_SUCCESS);
  EXPECT_EQ(end.memory.word(8), 42U);
}

TEST_F(QueuePairs, ForgetTheirWorkInResetAndConnectAgain) {
  const Pair pair(device);
  for (uint32_t round = 0; round < 3; ++round) {
    ASSERT_TRUE(pair.works());
    must(pair.server.receive(5));
    for (const End* end : {&pair.client, &pair.server}) must(end->move_to(IBV_QPS_RESET));
    pair.client.connect(pair.server.qp->qp_num, {.psn = round * 1000});
    pair.server.connect(pair.client.qp->qp_num, {.psn = round * 1000});
  }
}

TEST_F(QueuePairs, FinishStartedSendsWhenDrainingAndHoldNewOnes) {
  const Pair pair(device);
  const End& client = pair.client;
  ASSERT_TRUE(pair.works());  // So the link is up, and the next SEND starts at once.
  must(client.send(8, 1));
  EXPECT_TRUE(client.stays_quiet());
  must(client.modify({.qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1},
                     IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY));
  EXPECT_EQ(client.query().sq_draining, 1);
  must(client.post(pair.request(IBV_WR_RDMA_WRITE, 8, 2)));
  must(pair.server.receive());
  EXPECT_EQ(device.event().event_type, IBV_EVENT_SQ_DRAINED);
  EXPECT_EQ(client.next().wr_id, 1U);
  EXPECT_EQ(client.query().sq_draining, 0);
  EXPECT_TRUE(client.stays_quiet());
  EXPECT_EQ(client.modify({.timeout = 17}, IBV_QP_TIMEOUT), 0);
  must(client.move_to(IBV_QPS_RTS));
  EXPECT_EQ(client.next().wr_id, 2U);
}

class SharedQueues : public WithDevice {
 protected:
  int change(ibv_srq_attr attributes, int mask) const { return ibv_modify_srq(srq.get(), &attributes, mask); }
  ibv_srq_attr query() const {
    ibv_srq_attr attributes{};
    must(ibv_query_srq(srq.get(), &attributes));
    return attributes;
  }
  /// The id of the receive that one SEND takes.
  static uint64_t consume(const Pair& through) {
    EXPECT_EQ(through.client.run(through.request(IBV_WR_SEND, 8)), IBV_WC_SUCCESS);
    const ibv_wc completion = through.server.next();
    EXPECT_EQ(completion.qp_num, through.server.qp->qp_num);
    return completion.wr_id;
  }

  ibv_srq_init_attr granted{.attr = {7, 2}};
  const Owned<ibv_srq> srq = own(ibv_create_srq(pd, &granted));
  const Pair pair{device, {}, {.srq = srq.get()}, {}};
};

TEST_F(SharedQueues, FeedTheirQueuePairsInOrder) {
  const Pair datagrams(device, {IBV_QPT_UD}, {.type = IBV_QPT_UD, .srq = srq.get()}, {});
  for (uint64_t id = 0; id < 4; ++id) must(pair.server.receive(id));
  for (uint64_t id = 0; id < 4; ++id) EXPECT_EQ(consume(id % 2 == 0 ? pair : datagrams), id);
}

TEST_F(SharedQueues, TakeThePlaceOfTheReceiveQueue) {
  ibv_recv_wr work{};
  ibv_recv_wr* bad = nullptr;
  EXPECT_EQ(ibv_post_recv(pair.server.qp.get(), &work, &bad), EINVAL);
  ibv_qp_init_attr wanted{
      nullptr, pair.client.cq, pair.client.cq, srq.get(), {1, UINT32_MAX, 1, UINT32_MAX}, IBV_QPT_RC};
  EXPECT_EQ(refusal(ibv_create_qp(pd, &wanted)), 0);
}

// The man page rules it out, but devices allow it, and perftest offers it.
TEST_F(SharedQueues, ServeUcToo) {
  EXPECT_TRUE(Pair(device, {IBV_QPT_UC}, {.type = IBV_QPT_UC, .srq = srq.get()}, {}).works());
}

TEST_F(SharedQueues, RaiseOneEventBelowTheLimit) {
  for (int count = 0; count < 4; ++count) must(pair.server.receive());
  EXPECT_EQ(change({.srq_limit = granted.attr.max_wr + 1}, IBV_SRQ_LIMIT), EINVAL);
  must(change({.srq_limit = 3}, IBV_SRQ_LIMIT));
  consume(pair);
  EXPECT_TRUE(device.has_no_event());
  EXPECT_EQ(query().srq_limit, 3U);
  consume(pair);
  const ibv_async_event event = device.event();
  EXPECT_EQ(std::tuple(event.event_type, event.element.srq),
            std::tuple(IBV_EVENT_SRQ_LIMIT_REACHED, srq.get()));
  EXPECT_EQ(query().srq_limit, 0U);
  consume(pair);
  EXPECT_TRUE(device.has_no_event());
}

TEST_F(SharedQueues, GrowAndKeepTheirReceives) {
  uint64_t posted = 0;
  while (posted < granted.attr.max_wr) must(pair.server.receive(posted++));
  EXPECT_EQ(pair.server.receive(), ENOMEM);
  EXPECT_EQ(change({.max_wr = 2, .srq_limit = 1}, IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT), EINVAL);
  EXPECT_EQ(query().srq_limit, 0U);
  ASSERT_EQ(change({.max_wr = 30}, IBV_SRQ_MAX_WR), 0);
  EXPECT_GE(query().max_wr, 30U);
  while (posted < 30) must(pair.server.receive(posted++));
  for (uint64_t id = 0; id < posted; ++id) ASSERT_EQ(consume(pair), id);
}

TEST_F(SharedQueues, OutliveAQueuePairInError) {
  must(pair.server.receive(5));
  must(pair.server.move_to(IBV_QPS_ERR));
  const ibv_async_event event = device.event();
  EXPECT_EQ(std::tuple(event.event_type, event.element.qp),
            std::tuple(IBV_EVENT_QP_LAST_WQE_REACHED, pair.server.qp.get()));
  EXPECT_TRUE(pair.server.stays_quiet());
  EXPECT_EQ(consume(Pair(device, {}, {.srq = srq.get()}, {})), 5U);
}

}  // namespace
}  // namespace verbena::verbs_test
