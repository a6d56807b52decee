#pragma once

#include <rdma/rdma_cma.h>
#include <sys/socket.h>

#include <optional>
#include <string>
#include <vector>

#include "core/base/time.hpp"
#include "lib/verbs/verbs.hpp"

// Owners of librdmacm objects, and the steps that every user of it takes.
namespace verbena::lib::verbs {

/// Destroys the identifier's queue pair too.
void destroy_identifier(rdma_cm_id* identifier);

using EventChannel = Owned<rdma_event_channel, rdma_destroy_event_channel>;
using Identifier = Owned<rdma_cm_id, destroy_identifier>;

/// A copy of an event that has been acknowledged.
struct CmEvent {
  rdma_cm_event_type type{};
  int status = 0;
  rdma_cm_id* identifier = nullptr;  ///< Of a connection request: new, and the caller's to own.
  uint8_t initiator_depth = 0;       ///< Of a connection request: the READs that the peer serves at a time.
  std::vector<std::byte> private_data;
};

/// Its descriptor does not block.
Result<EventChannel> create_event_channel();
/// For reliable connections.
Result<Identifier> create_identifier(rdma_event_channel* events, void* context = nullptr);
/// Nothing if no event comes in that time.
std::optional<CmEvent> next_event(rdma_event_channel* events, Duration timeout = {});
/// The next event, which must be of this type.
Result<CmEvent> expect_event(rdma_event_channel* events, rdma_cm_event_type type, Duration timeout);
/// What an unwelcome event means, with the nearest errno.
Error explain(const CmEvent& event);

/// A name or a numeric address; IPv4 if it has both kinds. An empty host is every local IPv4 address.
Result<sockaddr_storage> resolve_host(const std::string& host, uint16_t port);
/// "address:port".
std::string format_address(const sockaddr* address);

/// Port 0 takes a free one, which local_port() then gives.
Result<Identifier> listen(rdma_event_channel* events, const std::string& host, uint16_t port);
uint16_t local_port(rdma_cm_id* identifier);
/// Each ends with an event: RDMA_CM_EVENT_ADDR_RESOLVED and RDMA_CM_EVENT_ROUTE_RESOLVED, if all goes well.
Result<> start_resolving_address(rdma_cm_id* identifier, sockaddr_storage address, Duration timeout);
Result<> start_resolving_route(rdma_cm_id* identifier, Duration timeout);
/// An identifier whose address and route are resolved. Nothing else may use `events` meanwhile.
Result<Identifier> find_route(rdma_event_channel* events, const std::string& host, uint16_t port,
                              Duration timeout);

/// Creates the identifier's RC queue pair. Gives how many bytes it takes inline. Its retries outlast
/// `patience`, up to 137 s, which is also what 0 asks for.
Result<uint32_t> create_queue_pair(rdma_cm_id* identifier, ibv_pd* domain, ibv_cq* completions,
                                   ibv_srq* receives, uint32_t send_capacity,
                                   Duration patience = std::chrono::seconds(2));
/// For rdma_connect and rdma_accept: every retry, and as many READs as the device allows, up to 16.
rdma_conn_param connection_parameters(rdma_cm_id* identifier, std::span<const std::byte> private_data = {});
/// Once connected: rdma_cm has a sender wait 655 ms when it finds no receive. This makes it 0.12 ms.
void shorten_rnr_wait(rdma_cm_id* identifier);

}  // namespace verbena::lib::verbs
