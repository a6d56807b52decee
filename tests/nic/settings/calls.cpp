// Settings that programs carry over from real NICs. The device's interface has an MTU of 1,500.
#include <cstdio>
#include <cstring>

#include "fixtures.hpp"

namespace verbena::verbs_test {
namespace {

using Settings = WithDevice;
using Interface = WithDevice;

void connect_with(const End& end, const End& peer, ibv_mtu path_mtu, uint8_t read_depth) {
  end.connect(peer.qp->qp_num, {.last_state = IBV_QPS_INIT});
  must(end.modify({.qp_state = IBV_QPS_RTR,
                   .path_mtu = path_mtu,
                   .dest_qp_num = peer.qp->qp_num,
                   .ah_attr = end.device.address_of(end.device.gid()),
                   .max_dest_rd_atomic = read_depth},
                  IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                      IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
  must(end.modify({.qp_state = IBV_QPS_RTS, .max_rd_atomic = read_depth, .timeout = 18, .retry_cnt = 7},
                  IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                      IBV_QP_MAX_QP_RD_ATOMIC));
}

TEST_F(Settings, EachOfTheFirstFourGidsIsThePrimaryAddress) {
  const ibv_gid primary = device.gid();
  for (device.gid_index = 0; device.gid_index < 4; ++device.gid_index) {
    const ibv_gid gid = device.gid();
    EXPECT_EQ(std::memcmp(&gid, &primary, sizeof gid), 0) << device.gid_index;
    for (const ibv_qp_type type : {IBV_QPT_RC, IBV_QPT_UD}) EXPECT_TRUE(Pair(device, {type}).works());
  }
}

TEST_F(Settings, APathMtuAboveThePortsCarriesLongMessages) {
  ASSERT_EQ(device.port().active_mtu, IBV_MTU_1024);
  const End client(device), server(device);
  connect_with(client, server, IBV_MTU_4096, 1);
  connect_with(server, client, IBV_MTU_4096, 1);
  EXPECT_EQ(client.query().path_mtu, IBV_MTU_4096);
  client.memory.fill();
  EXPECT_EQ(client.run({IBV_WR_RDMA_WRITE, {client.part(20000)}, server.target()}), IBV_WC_SUCCESS);
  EXPECT_EQ(server.memory.text(20000), client.memory.text(20000));
}

TEST_F(Settings, ManyAtomicsMayBeOutstanding) {
  for (const uint8_t depth : {32, 128}) {
    const End client(device), server(device);
    connect_with(client, server, IBV_MTU_1024, depth);
    connect_with(server, client, IBV_MTU_1024, depth);
    std::vector<Request> additions;
    for (size_t index = 0; index < depth; ++index) {
      additions.push_back({IBV_WR_ATOMIC_FETCH_AND_ADD, {client.part(8, 8 * index)}, server.target()});
      additions.back().wr.atomic.compare_add = 1;
    }
    must(client.post_list(additions));
    for (size_t index = 0; index < depth; ++index) {
      ASSERT_EQ(client.next().status, IBV_WC_SUCCESS);
      EXPECT_EQ(client.memory.word(8 * index), index);
    }
  }
}

TEST_F(Settings, SixtyBytesGoInlineWithoutAsking) {
  const Pair pair(device, {.cap = {1, 1, 1, 1, 0}});
  Request write = pair.request(IBV_WR_RDMA_WRITE, 60);
  write.send_flags |= IBV_SEND_INLINE;
  EXPECT_EQ(pair.client.run(write), IBV_WC_SUCCESS);
  EXPECT_TRUE(pair.arrived(60));
}

TEST_F(Settings, ABasicSharedQueueMayNameACompletionQueue) {
  const End end(device);
  ibv_srq_init_attr_ex wanted{
      .attr = {4, 1},
      .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_CQ,
      .srq_type = IBV_SRQT_BASIC,
      .pd = pd,
      .cq = end.cq};
  const auto srq = own(ibv_create_srq_ex(context, &wanted));
  EXPECT_TRUE(Pair(device, {.srq = srq.get()}).works());
  wanted.srq_type = IBV_SRQT_XRC;
  EXPECT_EQ(refusal(ibv_create_srq_ex(context, &wanted)), EOPNOTSUPP);
  wanted.comp_mask = IBV_SRQ_INIT_ATTR_CQ;
  EXPECT_EQ(refusal(ibv_create_srq_ex(context, &wanted)), EINVAL);
}

// The script changes the interface after each line.
TEST_F(Interface, TakesThePortDownAndUp) {
  for (int step = 0; step < 4; ++step) {
    const bool up = step % 2 == 1;
    std::fprintf(stderr, "awaiting change %d\n", step);
    ASSERT_TRUE(is_readable(context->async_fd, 60'000));
    EXPECT_EQ(device.event().event_type, up ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR);
    EXPECT_EQ(device.port().state, up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN);
  }
  EXPECT_TRUE(Pair(device).works());
}

}  // namespace
}  // namespace verbena::verbs_test
