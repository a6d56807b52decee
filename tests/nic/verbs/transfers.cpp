// Moving data with each operation and service, by the classic calls and by ibv_wr_*.
#include <cstring>

#include "fixtures.hpp"

namespace verbena::verbs_test {
namespace {

constexpr uint32_t kImmediate = 0x01020304;

using Transfers = WithDevice;

TEST_F(Transfers, DeliverEverySizeExactly) {
  for (const ibv_qp_type type : {IBV_QPT_RC, IBV_QPT_UC}) {
    const Pair pair(device, {type});
    for (const ibv_wr_opcode verb : {IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE_WITH_IMM}) {
      for (const uint32_t length : {0, 1, 3, 1023, 1024, 1025, 2048, 20'001}) {
        SCOPED_TRACE(testing::Message()
                     << "type " << type << ", opcode " << verb << ", " << length << " bytes");
        const bool writes = verb == IBV_WR_RDMA_WRITE_WITH_IMM;
        std::memset(pair.server.memory.at(), 0, pair.server.memory.size());
        must(pair.server.receive(7));
        Request request = pair.request(verb, length, 9);
        request.imm_data = kImmediate;
        must(pair.client.post(request));
        const ibv_wc sent = pair.client.next(), received = pair.server.next();
        EXPECT_EQ(
            std::tuple(sent.status, sent.wr_id, sent.opcode, sent.qp_num),
            std::tuple(IBV_WC_SUCCESS, 9U, writes ? IBV_WC_RDMA_WRITE : IBV_WC_SEND, pair.client.qp->qp_num));
        EXPECT_EQ(std::tuple(received.status, received.wr_id, received.opcode, received.byte_len),
                  std::tuple(IBV_WC_SUCCESS, 7U, writes ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV, length));
        EXPECT_EQ((received.wc_flags & IBV_WC_WITH_IMM) != 0 && received.imm_data == kImmediate,
                  verb != IBV_WR_SEND);
        EXPECT_TRUE(pair.arrived(length));
        EXPECT_EQ(*pair.server.memory.at(length), 0);
      }
    }
  }
}

TEST_F(Transfers, WriteAndReadMegabytes) {
  constexpr uint32_t kBytes = 3'000'001;
  const Pair pair(device, {.bytes = kBytes});
  ASSERT_EQ(pair.client.run(pair.request(IBV_WR_RDMA_WRITE, kBytes)), IBV_WC_SUCCESS);
  ASSERT_TRUE(pair.arrived(kBytes));
  std::memset(pair.client.memory.at(), 0, kBytes);
  must(pair.client.post(pair.request(IBV_WR_RDMA_READ, kBytes)));
  const ibv_wc read = pair.client.next();
  EXPECT_EQ(std::tuple(read.status, read.opcode, read.byte_len),
            std::tuple(IBV_WC_SUCCESS, IBV_WC_RDMA_READ, kBytes));
  EXPECT_TRUE(pair.arrived(kBytes));
  EXPECT_TRUE(pair.server.stays_quiet());
}

TEST_F(Transfers, GatherAndScatterAcrossPackets) {
  const Pair pair(device);
  const End &client = pair.client, &server = pair.server;
  const std::string whole =
      client.memory.text(1500, 9000) + client.memory.text(7) + client.memory.text(2000, 100);
  must(server.receive({server.part(1, 20'000), server.part(0), server.part(5000)}));
  ASSERT_EQ(client.run({IBV_WR_SEND,
                        {client.part(1500, 9000), client.part(7), client.part(0), client.part(2000, 100)}}),
            IBV_WC_SUCCESS);
  EXPECT_EQ(server.next().byte_len, whole.size());
  EXPECT_TRUE(server.memory.text(1, 20'000) + server.memory.text(whole.size() - 1) == whole);
  ASSERT_EQ(
      client.run({IBV_WR_RDMA_READ, {client.part(1100, 30'000), client.part(900, 40'000)}, server.target()}),
      IBV_WC_SUCCESS);
  EXPECT_TRUE(client.memory.text(1100, 30'000) + client.memory.text(900, 40'000) == whole.substr(1, 2000));
}

TEST_F(Transfers, OfNothingNeedNoKey) {
  const Pair pair(device);
  for (const ibv_wr_opcode verb : {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ}) {
    EXPECT_EQ(pair.client.run({verb, {}}), IBV_WC_SUCCESS);
  }
  must(pair.server.receive(std::vector<ibv_sge>{}));
  EXPECT_EQ(pair.client.run({IBV_WR_RDMA_WRITE_WITH_IMM, {}}), IBV_WC_SUCCESS);
  EXPECT_EQ(pair.server.next().status, IBV_WC_SUCCESS);
}

TEST_F(Transfers, RunAtomicsInHostOrder) {
  const Pair pair(device);
  const auto run = [&](ibv_wr_opcode verb, uint64_t compare_add, uint64_t swap) {
    Request request = pair.request(verb, 8);
    request.wr.atomic.compare_add = compare_add;
    request.wr.atomic.swap = swap;
    EXPECT_EQ(pair.client.run(request), IBV_WC_SUCCESS);
    return std::vector{pair.client.memory.word(), pair.server.memory.word()};
  };
  using Words = std::vector<uint64_t>;
  EXPECT_EQ(run(IBV_WR_ATOMIC_FETCH_AND_ADD, 5, 0), (Words{0, 5}));
  EXPECT_EQ(run(IBV_WR_ATOMIC_CMP_AND_SWP, 4, 9), (Words{5, 5}));
  EXPECT_EQ(run(IBV_WR_ATOMIC_CMP_AND_SWP, 5, UINT64_MAX), (Words{5, UINT64_MAX}));
  EXPECT_EQ(run(IBV_WR_ATOMIC_FETCH_AND_ADD, 2, 0), (Words{UINT64_MAX, 1}));
  EXPECT_EQ(pair.client.run({IBV_WR_ATOMIC_FETCH_AND_ADD, {pair.client.part(8)}, pair.server.target(4)}),
            IBV_WC_REM_INV_REQ_ERR);
}

TEST_F(Transfers, BehindAFenceSeeWhatWasRead) {
  const Pair pair(device);
  const End& server = pair.server;
  for (int count = 0; count < 10; ++count)
    must(server.post({IBV_WR_RDMA_READ, {server.part(8000)}, pair.client.target()}));
  Request write(IBV_WR_RDMA_WRITE, {server.part(8000)}, pair.client.target(20'000));
  write.send_flags |= IBV_SEND_FENCE;
  must(server.post(write));
  for (int count = 0; count < 11; ++count) ASSERT_EQ(server.next().status, IBV_WC_SUCCESS);
  EXPECT_TRUE(pair.client.memory.text(8000, 20'000) == pair.client.memory.text(8000));
}

TEST_F(Transfers, TakeInlineDataAtThePostUpToTheGrantedLimit) {
  const Pair pair(device);
  const uint32_t limit = pair.client.granted.max_inline_data;
  std::string data(limit + 1, 'x');
  const auto post = [&](uint32_t length) {
    Request request(IBV_WR_SEND, {{reinterpret_cast<uintptr_t>(data.data()), length, 0}});
    request.send_flags |= IBV_SEND_INLINE;
    return pair.client.post(request);
  };
  EXPECT_EQ(post(limit + 1), EINVAL);
  ASSERT_EQ(post(limit), 0);
  data.assign(data.size(), 'y');
  must(pair.server.receive());
  EXPECT_EQ(pair.server.next().byte_len, limit);
  EXPECT_EQ(pair.server.memory.text(limit), std::string(limit, 'x'));
  EXPECT_EQ(pair.client.next().status, IBV_WC_SUCCESS);
  EXPECT_TRUE(pair.client.stays_quiet());
}

TEST_F(Transfers, WaitForAReceiveWithEndlessRnrRetries) {
  const Pair pair(device, {}, {.rnr_retry = 7});
  must(pair.client.send(3000));
  EXPECT_TRUE(pair.client.stays_quiet());
  must(pair.server.receive());
  EXPECT_EQ(pair.client.next().status, IBV_WC_SUCCESS);
  EXPECT_EQ(pair.server.next().byte_len, 3000U);
  EXPECT_TRUE(pair.arrived(3000));
}

TEST_F(Transfers, FailWithoutAReceiveOnceRnrRetriesRunOut) {
  for (const uint8_t retries : {0, 3}) {
    const Pair pair(device, {}, {.rnr_retry = retries});
    EXPECT_EQ(pair.client.run(pair.request(IBV_WR_SEND, 8)), IBV_WC_RNR_RETRY_EXC_ERR);
    EXPECT_TRUE(pair.client.reaches(IBV_QPS_ERR));
    EXPECT_EQ(pair.server.query().qp_state, IBV_QPS_RTS);
  }
}

TEST_F(Transfers, ToADestroyedQueuePairRunOutOfRetries) {
  Pair pair(device, {}, kImpatient);
  const Request write = pair.request(IBV_WR_RDMA_WRITE, 8);
  pair.server.qp.reset();
  EXPECT_EQ(pair.client.run(write), IBV_WC_RETRY_EXC_ERR);
  EXPECT_EQ(pair.server.memory.word(), 0U);
}

TEST_F(Transfers, TooLongForTheReceiveFailAtBothEnds) {
  const Pair pair(device);
  must(pair.server.receive({pair.server.part(100)}));
  EXPECT_EQ(pair.client.run(pair.request(IBV_WR_SEND, 101)), IBV_WC_REM_INV_REQ_ERR);
  EXPECT_EQ(pair.server.next().status, IBV_WC_LOC_LEN_ERR);
  EXPECT_EQ(*pair.server.memory.at(100), 0);
  EXPECT_TRUE(pair.server.reaches(IBV_QPS_ERR));
}

TEST_F(Transfers, OnUnreliableServicesRefuseReads) {
  for (const ibv_qp_type type : {IBV_QPT_UC, IBV_QPT_UD}) {
    const Pair pair(device, {type});
    EXPECT_EQ(pair.client.post(pair.request(IBV_WR_RDMA_READ, 8)), EINVAL);
    EXPECT_TRUE(pair.works());
  }
}

TEST_F(Transfers, OnUnreliableServicesAreDroppedWithoutAReceive) {
  for (const ibv_qp_type type : {IBV_QPT_UC, IBV_QPT_UD}) {
    const Pair pair(device, {type}), witness(device, {type});
    ASSERT_EQ(pair.client.run(pair.request(IBV_WR_SEND, 8)), IBV_WC_SUCCESS);
    ASSERT_TRUE(witness.works());
    EXPECT_TRUE(pair.server.stays_quiet());
    must(pair.server.receive());
    EXPECT_TRUE(pair.server.stays_quiet());
  }
}

class Datagrams : public WithDevice {
 protected:
  Pair pair{device, {IBV_QPT_UD}};
};

TEST_F(Datagrams, FollowARoutingHeaderThatAddressesTheReply) {
  must(pair.server.receive());
  Request request = pair.request(IBV_WR_SEND_WITH_IMM, 100);
  request.imm_data = kImmediate;
  ASSERT_EQ(pair.client.run(request), IBV_WC_SUCCESS);
  ibv_wc received = pair.server.next();
  EXPECT_EQ(std::tuple(received.byte_len, received.src_qp, received.imm_data),
            std::tuple(kRoutingHeaderBytes + 100, pair.client.qp->qp_num, kImmediate));
  EXPECT_TRUE(pair.arrived(100, kRoutingHeaderBytes));

  const auto back =
      own(ibv_create_ah_from_wc(pd, &received, reinterpret_cast<ibv_grh*>(pair.server.memory.at()), kPort));
  must(pair.client.receive());
  Request reply(IBV_WR_SEND, {});
  reply.wr.ud = {back.get(), received.src_qp, kQueueKey};
  ASSERT_EQ(pair.server.run(reply), IBV_WC_SUCCESS);
  EXPECT_EQ(pair.client.next().byte_len, kRoutingHeaderBytes);
}

TEST_F(Datagrams, NeedTheQueueKey) {
  must(pair.server.receive());
  Request wrong = pair.request(IBV_WR_SEND, 1), own_key = pair.request(IBV_WR_SEND, 2);
  wrong.wr.ud.remote_qkey = kQueueKey + 1;
  own_key.wr.ud.remote_qkey = 1U << 31;
  ASSERT_EQ(pair.client.run(wrong), IBV_WC_SUCCESS);
  ASSERT_EQ(pair.client.run(own_key), IBV_WC_SUCCESS);
  EXPECT_EQ(pair.server.next().byte_len, kRoutingHeaderBytes + 2);
  EXPECT_GT(device.port().qkey_viol_cntr, 0U);
}

TEST_F(Datagrams, LongerThanTheMtuFailOnlyTheSendQueue) {
  const uint32_t mtu = 128 << device.port().active_mtu;
  must(pair.server.receive());
  EXPECT_EQ(pair.client.run(pair.request(IBV_WR_SEND, mtu)), IBV_WC_SUCCESS);
  EXPECT_EQ(pair.server.next().byte_len, kRoutingHeaderBytes + mtu);
  ASSERT_EQ(pair.client.run(pair.request(IBV_WR_SEND, mtu + 1)), IBV_WC_LOC_LEN_ERR);
  ASSERT_EQ(pair.client.query().qp_state, IBV_QPS_SQE);
  EXPECT_EQ(pair.client.run(pair.request(IBV_WR_SEND, 1)), IBV_WC_WR_FLUSH_ERR);
  ASSERT_EQ(pair.client.move_to(IBV_QPS_RTS), 0);
  EXPECT_TRUE(pair.works());
}

TEST_F(Datagrams, TooLongForTheReceiveLeaveTheQueuePairWorking) {
  must(pair.server.receive({pair.server.part(kRoutingHeaderBytes + 7)}));
  ASSERT_EQ(pair.client.run(pair.request(IBV_WR_SEND, 8)), IBV_WC_SUCCESS);
  EXPECT_EQ(pair.server.next().status, IBV_WC_LOC_LEN_ERR);
  EXPECT_TRUE(pair.works());
}

TEST_F(Datagrams, ReachEachMemberOfAGroupOnce) {
  const ibv_gid group = gid_of("::ffff:239.1.2.3");
  const End second(device, {IBV_QPT_UD});
  second.connect(0);
  for (const End* member : {&std::as_const(pair.server), &std::as_const(pair.server), &second}) {
    ASSERT_EQ(ibv_attach_mcast(member->qp.get(), &group, 0), 0);
    for (int count = 0; count < 2; ++count) must(member->receive());
  }
  ibv_ah_attr address = device.address_of(group);
  const auto handle = own(ibv_create_ah(pd, &address));
  Request request = pair.request(IBV_WR_SEND, 100);
  request.wr.ud = {handle.get(), 0xffffff, kQueueKey};
  ASSERT_EQ(pair.client.run(request), IBV_WC_SUCCESS);
  EXPECT_EQ(pair.server.next().byte_len, kRoutingHeaderBytes + 100);
  EXPECT_EQ(second.next().src_qp, pair.client.qp->qp_num);
  EXPECT_TRUE(pair.arrived(100, kRoutingHeaderBytes));

  ASSERT_EQ(ibv_destroy_qp(second.qp.get()), EBUSY);
  ASSERT_EQ(ibv_detach_mcast(pair.server.qp.get(), &group, 0), 0);
  EXPECT_EQ(ibv_detach_mcast(pair.server.qp.get(), &group, 0), EINVAL);
  ASSERT_EQ(pair.client.run(request), IBV_WC_SUCCESS);
  EXPECT_EQ(second.next().status, IBV_WC_SUCCESS);
  EXPECT_TRUE(pair.server.stays_quiet());
  EXPECT_EQ(ibv_detach_mcast(second.qp.get(), &group, 0), 0);
}

TEST_F(Datagrams, AloneJoinGroupsAndOnlyMulticastOnes) {
  const ibv_gid group = gid_of("::ffff:239.1.2.3"), host = device.gid();
  EXPECT_EQ(ibv_attach_mcast(End(device).qp.get(), &group, 0), EINVAL);
  EXPECT_EQ(ibv_attach_mcast(pair.server.qp.get(), &host, 0), EINVAL);
}

class Builders : public WithDevice {
 protected:
  void start() const {
    ibv_wr_start(qp);
    qp->wr_flags = IBV_SEND_SIGNALED;
  }
  void add_write(uint64_t id, size_t offset) const {
    qp->wr_id = id;
    ibv_wr_rdma_write(qp, pair.server.mr->rkey, pair.server.memory.address(offset));
    ibv_wr_set_sge(qp, pair.client.mr->lkey, pair.client.memory.address(), 8);
  }

  const Pair pair{device, {.operations = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_WRITE}};
  ibv_qp_ex* qp = ibv_qp_to_qp_ex(pair.client.qp.get());
};

TEST_F(Builders, SendEveryPartOfAList) {
  const ibv_sge parts[] = {pair.client.part(10), pair.client.part(200, 10), pair.client.part(3000, 210)};
  must(pair.server.receive());
  start();
  ibv_wr_send(qp);
  ibv_wr_set_sge_list(qp, std::size(parts), parts);
  ASSERT_EQ(ibv_wr_complete(qp), 0);
  EXPECT_EQ(pair.server.next().byte_len, 3210U);
  EXPECT_TRUE(pair.arrived(3210));
}

TEST_F(Builders, SendEveryPartOfAnInlineList) {
  const ibv_data_buf parts[] = {{pair.client.memory.at(), 10}, {pair.client.memory.at(10), 30}};
  must(pair.server.receive());
  start();
  ibv_wr_send(qp);
  ibv_wr_set_inline_data_list(qp, std::size(parts), parts);
  ASSERT_EQ(ibv_wr_complete(qp), 0);
  EXPECT_EQ(pair.server.next().byte_len, 40U);
  EXPECT_TRUE(pair.arrived(40));
}

TEST_F(Builders, PostNothingOfAnAbortedBatch) {
  start();
  add_write(1, 0);
  ibv_wr_abort(qp);
  start();
  add_write(2, 8);
  add_write(3, 16);
  ASSERT_EQ(ibv_wr_complete(qp), 0);
  EXPECT_EQ(pair.client.next().wr_id, 2U);
  EXPECT_EQ(pair.client.next().wr_id, 3U);
  EXPECT_EQ(pair.server.memory.word(), 0U);
  EXPECT_TRUE(pair.arrived(8, 16));
}

TEST_F(Builders, PostNothingOfABatchWithTooMuchInlineData) {
  start();
  add_write(1, 1000);
  ibv_wr_send(qp);
  ibv_wr_set_inline_data(qp, pair.client.memory.at(), pair.client.granted.max_inline_data + 1);
  EXPECT_NE(ibv_wr_complete(qp), 0);
  EXPECT_TRUE(pair.works());
  EXPECT_EQ(pair.server.memory.word(1000), 0U);
}

TEST_F(Builders, PostNothingOfABatchThatDoesNotFit) {
  start();
  for (uint32_t count = 0; count <= pair.client.granted.max_send_wr; ++count) add_write(count, 1000);
  EXPECT_NE(ibv_wr_complete(qp), 0);
  EXPECT_TRUE(pair.works());
  EXPECT_EQ(pair.server.memory.word(1000), 0U);
}

}  // namespace
}  // namespace verbena::verbs_test
