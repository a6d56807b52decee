// The device, its port and tables, domains and address handles.
#include <fcntl.h>

#include <cstring>
#include <fstream>

#include "fixtures.hpp"

namespace verbena::verbs_test {
namespace {

using Devices = WithDevice;

TEST_F(Devices, AreListedWithANameAndGuid) {
  int count = 0;
  ibv_device** list = ibv_get_device_list(&count);
  ASSERT_GE(count, 1);
  EXPECT_EQ(list[count], nullptr);
  EXPECT_STREQ(ibv_get_device_name(list[0]), context->device->name);
  EXPECT_EQ(ibv_get_device_guid(list[0]), device.attributes().orig_attr.node_guid);
  EXPECT_NE(ibv_get_device_guid(list[0]), 0U);
  EXPECT_GE(ibv_get_device_index(list[0]), 0);
  ibv_free_device_list(list);
}

TEST_F(Devices, HaveOneActiveEthernetPort) {
  const ibv_port_attr port = device.port();
  EXPECT_EQ(port.state, IBV_PORT_ACTIVE);
  EXPECT_EQ(port.link_layer, IBV_LINK_LAYER_ETHERNET);
  EXPECT_LE(port.active_mtu, port.max_mtu);
  ibv_port_attr other{};
  EXPECT_EQ(ibv_query_port(context, 0, &other), EINVAL);
  EXPECT_EQ(ibv_query_port(context, 2, &other), EINVAL);
}

TEST_F(Devices, GiveTheSameGidsInEachWay) {
  const int length = device.port().gid_tbl_len;
  std::vector<ibv_gid_entry> table(length);
  const ssize_t used = ibv_query_gid_table(context, table.data(), table.size(), 0);
  ASSERT_GE(used, 1);
  ibv_gid gid{};
  ibv_gid_entry entry{};
  for (ssize_t index = 0; index < used; ++index) {
    must(ibv_query_gid(context, kPort, table[index].gid_index, &gid));
    must(ibv_query_gid_ex(context, kPort, table[index].gid_index, &entry, 0));
    EXPECT_EQ(std::memcmp(&gid, &table[index].gid, sizeof gid), 0);
    EXPECT_EQ(std::memcmp(&entry, &table[index], sizeof entry), 0);
    EXPECT_NE(entry.ndev_ifindex, 0U);
  }
  EXPECT_EQ(ibv_query_gid_ex(context, kPort, length - 1, &entry, 0), ENODATA);
  EXPECT_EQ(ibv_query_gid_ex(context, kPort, length, &entry, 0), EINVAL);
  EXPECT_EQ(ibv_query_gid_ex(context, kPort, 0, &entry, 1), EINVAL);
  EXPECT_EQ(ibv_query_gid_table(context, table.data(), used - 1, 0), -EINVAL);
  EXPECT_EQ(ibv_query_gid(context, kPort, length, &gid), -1);
  ASSERT_EQ(ibv_query_gid(context, kPort, length - 1, &gid), 0);
  EXPECT_EQ(gid.global.interface_id | gid.global.subnet_prefix, 0U);
}

TEST_F(Devices, ShowTheirGidTableInSysfs) {
  const std::string port = std::string(context->device->ibdev_path) + "/ports/1/";
  const auto read = [&](const std::string& name) {
    std::string line;
    std::getline(std::ifstream(port + name), line);
    return line;
  };
  const std::string index = std::to_string(device.gid_index);
  EXPECT_EQ(gid_of(read("gids/" + index).c_str()).global.interface_id, device.gid().global.interface_id);
  EXPECT_EQ(read("gid_attrs/types/" + index), "RoCE v2");
  EXPECT_EQ(read("gids/" + std::to_string(device.port().gid_tbl_len - 1)),
            "0000:0000:0000:0000:0000:0000:0000:0000");
  EXPECT_EQ(read("state"), "4: ACTIVE");
}

TEST_F(Devices, HaveTheDefaultPartition) {
  __be16 key = 0;
  ASSERT_EQ(ibv_query_pkey(context, kPort, 0, &key), 0);
  EXPECT_EQ(key, 0xffff);
  EXPECT_EQ(ibv_get_pkey_index(context, kPort, key), 0);
  EXPECT_EQ(ibv_get_pkey_index(context, kPort, 0x1234), -1);
  EXPECT_EQ(ibv_query_pkey(context, kPort, device.port().pkey_tbl_len, &key), -1);
}

TEST_F(Devices, GrantTheLimitsThatTheyReportAndNoMore) {
  const ibv_device_attr limits = device.attributes().orig_attr;
  const auto cq = own(ibv_create_cq(context, limits.max_cqe, nullptr, nullptr, 0));
  EXPECT_EQ(refusal(ibv_create_cq(context, limits.max_cqe + 1, nullptr, nullptr, 0)), EINVAL);
  for (const auto& [member, most] : {std::pair{&ibv_qp_cap::max_send_wr, limits.max_qp_wr},
                                     {&ibv_qp_cap::max_recv_wr, limits.max_qp_wr},
                                     {&ibv_qp_cap::max_send_sge, limits.max_sge},
                                     {&ibv_qp_cap::max_recv_sge, limits.max_sge}}) {
    for (const int excess : {0, 1}) {
      ibv_qp_init_attr wanted{nullptr, cq.get(), cq.get(), nullptr, {1, 1, 1, 1}, IBV_QPT_RC};
      wanted.cap.*member = most + excess;
      EXPECT_EQ(refusal(ibv_create_qp(pd, &wanted)), excess == 0 ? 0 : EINVAL) << most;
    }
  }
  for (const int excess : {0, 1}) {
    ibv_srq_init_attr deep{.attr = {static_cast<uint32_t>(limits.max_srq_wr + excess), 1}};
    ibv_srq_init_attr wide{.attr = {1, static_cast<uint32_t>(limits.max_srq_sge + excess)}};
    EXPECT_EQ(refusal(ibv_create_srq(pd, &deep)), excess == 0 ? 0 : EINVAL);
    EXPECT_EQ(refusal(ibv_create_srq(pd, &wide)), excess == 0 ? 0 : EINVAL);
  }
}

TEST_F(Devices, RefuseWhatTheyDoNotAdvertise) {
  const ibv_device_attr_ex attributes = device.attributes();
  ASSERT_EQ(attributes.orig_attr.device_cap_flags & IBV_DEVICE_XRC, 0U);
  ASSERT_EQ(attributes.max_dm_size + attributes.max_wq_type_rq + attributes.cq_mod_caps.max_cq_count, 0U);
  const auto failure = [](const void* object) { return object == nullptr ? errno : 0; };
  ibv_xrcd_init_attr xrc{IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1, O_CREAT};
  EXPECT_EQ(failure(ibv_open_xrcd(context, &xrc)), EOPNOTSUPP);
  ibv_alloc_dm_attr device_memory{.length = 64};
  EXPECT_EQ(failure(ibv_alloc_dm(context, &device_memory)), EOPNOTSUPP);
  const End end(device);
  ibv_wq_init_attr queue{.wq_type = IBV_WQT_RQ, .max_wr = 1, .max_sge = 1, .pd = pd, .cq = end.cq};
  EXPECT_EQ(failure(ibv_create_wq(context, &queue)), EOPNOTSUPP);
  ibv_flow_attr flow{.size = sizeof flow, .port = kPort};
  EXPECT_EQ(failure(ibv_create_flow(end.qp.get(), &flow)), EOPNOTSUPP);
  ibv_modify_cq_attr moderation{IBV_CQ_ATTR_MODERATE, {1, 1}};
  EXPECT_EQ(ibv_modify_cq(end.cq, &moderation), EOPNOTSUPP);
  ibv_qp_init_attr raw{nullptr, end.cq, end.cq, nullptr, {1, 1, 1, 1}, IBV_QPT_RAW_PACKET};
  EXPECT_EQ(refusal(ibv_create_qp(pd, &raw)), EOPNOTSUPP);
}

TEST_F(Devices, KeepObjectsThatOthersUse) {
  const auto channel = own(ibv_create_comp_channel(context));
  ibv_srq_init_attr sizes{.attr = {4, 1}};
  const auto srq = own(ibv_create_srq(pd, &sizes));
  const Pair pair(device, {.srq = srq.get(), .channel = channel.get()});
  EXPECT_EQ(ibv_dealloc_pd(pd), EBUSY);
  EXPECT_EQ(ibv_destroy_cq(pair.client.cq), EBUSY);
  EXPECT_EQ(ibv_destroy_srq(srq.get()), EBUSY);
  EXPECT_EQ(ibv_destroy_comp_channel(channel.get()), EBUSY);
  EXPECT_TRUE(pair.works());
}

TEST_F(Devices, CloseWithObjectsLeftAndEndTheirConnections) {
  Device other;
  End left(other);
  const End survivor(device);
  left.connect(survivor.qp->qp_num);
  survivor.connect(left.qp->qp_num, kImpatient);
  const Request write(IBV_WR_RDMA_WRITE, {survivor.part(8)}, left.target());
  std::ignore = std::tuple(left.qp.release(), left.own_cq.release(), left.mr.release(), other.pd.release());
  ASSERT_EQ(ibv_close_device(other.context.release()), 0);
  EXPECT_EQ(survivor.run(write), IBV_WC_RETRY_EXC_ERR);
}

TEST_F(Devices, HaveParentDomainsThatShareProtection) {
  ibv_td_init_attr none{};
  const auto thread_domain = own(ibv_alloc_td(context, &none));
  ibv_parent_domain_init_attr wanted{pd, thread_domain.get()};
  const auto parent = own(ibv_alloc_parent_domain(context, &wanted));
  EXPECT_EQ(ibv_dealloc_td(thread_domain.get()), EBUSY);
  Pair pair(device, {.pd = parent.get()});
  pair.server.mr = own(ibv_reg_mr(pd, pair.server.memory.at(), 64, kFullAccess));
  EXPECT_EQ(pair.client.run(pair.request(IBV_WR_RDMA_WRITE, 64)), IBV_WC_SUCCESS);
  EXPECT_TRUE(pair.arrived(64));
}

TEST_F(Devices, CheckAddressVectors) {
  const auto refusal_after = [&](const std::function<void(ibv_ah_attr&)>& change) {
    ibv_ah_attr address = device.address_of(device.gid());
    change(address);
    return refusal(ibv_create_ah(pd, &address));
  };
  EXPECT_EQ(refusal_after([](ibv_ah_attr&) {}), 0);
  EXPECT_EQ(refusal_after([](ibv_ah_attr& address) { address.is_global = 0; }), EINVAL);
  EXPECT_EQ(refusal_after([](ibv_ah_attr& address) { address.port_num = 2; }), EINVAL);
  EXPECT_NE(refusal_after([](ibv_ah_attr& address) { address.grh.sgid_index = 15; }), 0);
  EXPECT_NE(refusal_after([](ibv_ah_attr& address) { address.grh.dgid = gid_of("::1"); }), 0);
}

TEST_F(Devices, CarryEachServiceOverIpv6) {
  device.gid_index = device.find_gid(false);
  if (device.gid_index < 0) GTEST_SKIP() << "the port has no IPv6 address";
  for (const ibv_qp_type type : {IBV_QPT_RC, IBV_QPT_UC}) EXPECT_TRUE(Pair(device, {type}).works());
  const Pair pair(device, {IBV_QPT_UD});
  ASSERT_TRUE(pair.works());
  const auto* header = reinterpret_cast<const ibv_grh*>(pair.server.memory.at());
  const ibv_gid gid = device.gid();
  EXPECT_EQ(be32toh(header->version_tclass_flow) >> 28, 6U);
  EXPECT_EQ(std::memcmp(&header->sgid, &gid, sizeof gid), 0);
}

TEST_F(Devices, NameEnumerationsAndRates) {
  EXPECT_STREQ(ibv_wc_status_str(IBV_WC_REM_ACCESS_ERR), "remote access error");
  EXPECT_STREQ(ibv_wc_status_str(IBV_WC_TM_RNDV_INCOMPLETE), "TM software rendezvous");
  EXPECT_STREQ(ibv_event_type_str(IBV_EVENT_GID_CHANGE), "GID table change");
  EXPECT_STREQ(ibv_port_state_str(IBV_PORT_ACTIVE), "active");
  EXPECT_STREQ(ibv_node_type_str(IBV_NODE_UNKNOWN), "unknown");
  EXPECT_EQ(ibv_rate_to_mbps(IBV_RATE_100_GBPS), 103125);
  EXPECT_EQ(mbps_to_ibv_rate(40000), IBV_RATE_40_GBPS);
  EXPECT_EQ(ibv_rate_to_mult(IBV_RATE_10_GBPS), 4);
  EXPECT_EQ(mult_to_ibv_rate(3), IBV_RATE_MAX);
}

}  // namespace
}  // namespace verbena::verbs_test
