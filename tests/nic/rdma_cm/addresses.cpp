// Binding and resolving: the newer commands, loopback addresses, neighbours, and several devices.
#include <infiniband/ib.h>

#include "fixtures.hpp"

// The kernel's header and librdmacm's both define the port spaces and the options.
namespace kernel {
#include <rdma/rdma_user_cm.h>
}

namespace verbena::rdmacm_test {
namespace {

int resolve(const Id& id, const char* source, const char* destination, int milliseconds = 20'000) {
  return error_of(rdma_resolve_addr(id.get(), source != nullptr ? Address(source, 0).get() : nullptr,
                                    Address(destination, 1).get(), milliseconds));
}

std::string device_of(const Id& id) {
  return id->verbs != nullptr ? ibv_get_device_name(id->verbs->device) : "";
}

/// The errno of a command that is written past librdmacm, or 0.
template <typename Command>
int write_command(const Channel& channel, uint32_t number, const Command& command,
                  uint16_t response_bytes = 0) {
  const struct {
    kernel::rdma_ucm_cmd_hdr header;
    Command body;
  } message{{number, sizeof command, response_bytes}, command};
  return write(channel.get()->fd, &message, sizeof message) == sizeof message ? 0 : errno;
}

uint64_t place_of(void* response) { return reinterpret_cast<uintptr_t>(response); }

/// librdmacm sends these while one of its threads probes for AF_IB.
TEST(Commands, ThoseForAnyAddressFamilyWork) {
  using namespace kernel;
  const Channel channel;
  uint32_t id = 0;
  const rdma_ucm_create_id create{.uid = 1, .response = place_of(&id), .ps = ::RDMA_PS_UDP};
  ASSERT_EQ(write_command(channel, RDMA_USER_CM_CMD_CREATE_ID, create, sizeof id), 0);

  rdma_ucm_bind bind{.id = id, .addr_size = sizeof(sockaddr_in6)};
  std::memcpy(&bind.addr, Address("127.0.0.1", 4242).get(), sizeof(sockaddr_in));
  EXPECT_EQ(write_command(channel, RDMA_USER_CM_CMD_BIND, bind), EINVAL);
  bind.addr_size = sizeof(sockaddr_in);
  ASSERT_EQ(write_command(channel, RDMA_USER_CM_CMD_BIND, bind), 0);

  uint32_t membership = 0;
  rdma_ucm_join_mcast join{
      .response = place_of(&membership), .uid = 1, .id = id, .addr_size = sizeof(sockaddr_in)};
  std::memcpy(&join.addr, Address("239.1.2.3", 0).get(), sizeof(sockaddr_in));
  EXPECT_EQ(write_command(channel, RDMA_USER_CM_CMD_JOIN_MCAST, join, sizeof membership), 0);

  rdma_ucm_resolve_addr resolve{.id = id, .dst_size = sizeof(sockaddr_in)};
  std::memcpy(&resolve.dst_addr, Address("127.0.0.1", 7).get(), sizeof(sockaddr_in));
  ASSERT_EQ(write_command(channel, RDMA_USER_CM_CMD_RESOLVE_ADDR, resolve), 0);
  ASSERT_EQ(write_command(channel, RDMA_USER_CM_CMD_RESOLVE_ROUTE, rdma_ucm_resolve_route{id}), 0);

  const auto query = [&](uint32_t option, auto& response) {
    return write_command(channel, RDMA_USER_CM_CMD_QUERY, rdma_ucm_query{place_of(&response), id, option},
                         sizeof response);
  };
  rdma_ucm_query_addr_resp addresses{};
  ASSERT_EQ(query(RDMA_USER_CM_QUERY_ADDR, addresses), 0);
  EXPECT_EQ(std::memcmp(&addresses.src_addr, &bind.addr, sizeof(sockaddr_in)), 0);
  EXPECT_EQ(std::memcmp(&addresses.dst_addr, &resolve.dst_addr, sizeof(sockaddr_in)), 0);
  EXPECT_EQ(addresses.dst_size, sizeof(sockaddr_in));
  EXPECT_NE(addresses.node_guid, 0u);

  in6_addr gid{};
  inet_pton(AF_INET6, "::ffff:127.0.0.1", &gid);
  ASSERT_EQ(query(RDMA_USER_CM_QUERY_GID, addresses), 0);
  const auto& own = reinterpret_cast<const sockaddr_ib&>(addresses.src_addr);
  EXPECT_EQ(own.sib_family, AF_IB);
  EXPECT_EQ(std::memcmp(&own.sib_addr, &gid, sizeof gid), 0);
  EXPECT_EQ(be64toh(own.sib_sid), uint64_t{::RDMA_PS_UDP} << 16 | 4242);

  struct {
    uint32_t count, reserved;
    ibv_path_data first;
  } paths{};
  ASSERT_EQ(query(RDMA_USER_CM_QUERY_PATH, paths), 0);
  EXPECT_EQ(paths.count, 1u);
  EXPECT_EQ(std::memcmp(&paths.first.path.dgid, &gid, sizeof gid), 0);
  EXPECT_EQ(paths.first.path.mtu & 0x3f, IBV_MTU_4096);
  EXPECT_EQ(paths.first.path.packetlifetime & 0x3f, 16);
  EXPECT_EQ(query(99, paths), ENOSYS);
}

TEST(Loopback, EveryAddressCanBeBoundAndReached) {
  const Channel server, client;
  for (const char* host : {"127.0.0.1", "127.0.0.9", "127.255.3.4"}) {
    SCOPED_TRACE(host);
    const Id listener = listen_at(server, host);
    const Id active = connect_to(client, host, port_of(listener));
    const Id passive = accept_next(server);
    client.expect(RDMA_CM_EVENT_ESTABLISHED);
    server.expect(RDMA_CM_EVENT_ESTABLISHED);
    EXPECT_EQ(passive->route.addr.src_sin.sin_addr.s_addr, inet_addr(host));
  }
}

// hosts_test.sh runs these at 192.0.2.1, with a second host at 192.0.2.2.

TEST(Neighbours, NoRouteIsRefusedAtOnceAndTheIdStillWorks) {
  const Channel channel;
  const Id id = make_id(channel);
  EXPECT_EQ(resolve(id, nullptr, "198.51.100.1"), ENETUNREACH);
  ASSERT_EQ(resolve(id, nullptr, "192.0.2.2"), 0);
  channel.expect(RDMA_CM_EVENT_ADDR_RESOLVED);
}

TEST(Neighbours, OneThatNeverAnswersTimesOutAndTheIdStillWorks) {
  const Channel channel;
  // The third lies behind a gateway that is not there.
  for (const char* host : {"192.0.2.77", "198.51.100.1", "203.0.113.1"}) {
    SCOPED_TRACE(host);
    const Id id = make_id(channel);
    ASSERT_EQ(resolve(id, "192.0.2.1", host, 100), 0);
    EXPECT_EQ(channel.expect(RDMA_CM_EVENT_ADDR_ERROR).status, -ETIMEDOUT);
    ASSERT_EQ(resolve(id, nullptr, "192.0.2.2"), 0);
    channel.expect(RDMA_CM_EVENT_ADDR_RESOLVED);
  }
}

TEST(Neighbours, AnIdThatWaitsCanOnlyBeDestroyed) {
  const Channel channel;
  Id id = make_id(channel);
  ASSERT_EQ(resolve(id, nullptr, "192.0.2.78"), 0);
  EXPECT_EQ(resolve(id, nullptr, "192.0.2.2"), EINVAL);
  id = make_id(channel);
  ASSERT_EQ(resolve(id, nullptr, "192.0.2.79", 100), 0);
  EXPECT_EQ(channel.expect(RDMA_CM_EVENT_ADDR_ERROR).id, id.get());
}

// devices_test.sh runs these with left=127.0.1.1 and right=127.0.2.1.

TEST(Devices, AnAddressPicksItsDevice) {
  const Channel channel;
  const Id bound = make_id(channel), near = make_id(channel), across = make_id(channel);
  ASSERT_EQ(bind_to(bound, "127.0.2.1"), 0);
  EXPECT_EQ(device_of(bound), "right");
  ASSERT_EQ(resolve(near, nullptr, "127.0.2.200"), 0);
  ASSERT_EQ(resolve(across, "127.0.1.1", "127.0.2.200"), 0);
  for (int both = 0; both < 2; ++both) channel.expect(RDMA_CM_EVENT_ADDR_RESOLVED);
  EXPECT_EQ(device_of(near), "right");
  EXPECT_EQ(device_of(across), "left");
  EXPECT_NE(ibv_get_device_guid(near->verbs->device), ibv_get_device_guid(across->verbs->device));
}

TEST(Devices, AWildcardListensOnAllAndAnAddressOnOne) {
  const Channel server, client;
  const Id everywhere = listen_at(server, "0.0.0.0");
  for (const auto& [host, name] : {std::pair("127.0.1.1", "left"), {"127.0.2.1", "right"}}) {
    const Id active = connect_to(client, host, port_of(everywhere));
    const Id passive = accept_next(server);
    client.expect(RDMA_CM_EVENT_ESTABLISHED);
    server.expect(RDMA_CM_EVENT_ESTABLISHED);
    EXPECT_EQ(device_of(passive), name);
  }
  const Id left = listen_at(server, "127.0.1.1");
  const Id refused = connect_to(client, "127.0.2.1", port_of(left));
  client.expect(RDMA_CM_EVENT_REJECTED);
  EXPECT_EQ(bind_to(make_id(server), "127.0.2.1", port_of(left)), 0);
}

}  // namespace
}  // namespace verbena::rdmacm_test
