#include "nic/rdma_cm/answers.hpp"

#include <infiniband/sa.h>

#include <algorithm>
#include <bit>
#include <cerrno>

#include "nic/verbs/port.hpp"

namespace verbena::nic::rdma_cm {
namespace {

using verbs::kPortNumber;

constexpr uint8_t kSelectExactly = 2;

/// The kernel's sockaddr_ib, which it has no header for.
struct GidAddress {
  sa_family_t family = AF_IB;
  uint16_t partition_key = wire::kDefaultPartitionKey;
  uint32_t flow = 0;
  wire::Address gid;
  uint64_t service_id = 0;
  uint64_t service_mask = 0;
  uint64_t scope = 0;
};

template <typename Address>
uint16_t put_address(__kernel_sockaddr_storage& to, const Address& address) {
  std::memcpy(&to, &address, sizeof address);
  return address_bytes(to.ss_family);
}

/// A reply may offer more than the request asked for: perftest's server gives its own device's limit.
uint8_t within_read_depth(uint8_t depth) { return std::min<uint8_t>(depth, engine::kMaxReadDepth); }

void copy_gid(uint8_t* to, const wire::Address& gid) { std::memcpy(to, gid.bytes.data(), gid.bytes.size()); }

uint8_t ack_timeout(const Identifier& id, const cm::Connection* connection) {
  return id.options.ack_timeout.value_or(connection ? connection->terms.ack_timeout : kDefaultAckTimeout);
}

ib_uverbs_qp_attr to_init(const Identifier& id, const cm::Connection* connection) {
  ib_uverbs_qp_attr attributes{.qp_attr_mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT,
                               .port_num = kPortNumber};
  attributes.qp_attr_mask |= id.is_datagram() ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
  if (id.is_datagram()) {
    attributes.qkey = kDatagramQueueKey;
  } else if (connection != nullptr) {
    const bool awaits_reply = connection->state == cm::State::kRequestSent;
    const bool serves_reads =
        (awaits_reply ? connection->local.responder_resources : connection->responder_resources()) > 0;
    attributes.qp_access_flags =
        IBV_ACCESS_REMOTE_WRITE | (serves_reads ? IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC : 0);
  }
  return attributes;
}

ib_uverbs_qp_attr to_ready_to_receive(const Identifier& id, const cm::Connection& connection) {
  ib_uverbs_qp_attr attributes{
      .qp_attr_mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
      .path_mtu = connection.terms.mtu_code,
      .rq_psn = connection.local.starting_psn.value(),
      .dest_qp_num = raw(connection.remote.queue_pair),
      .ah_attr = describe_path(*id.device, id.path())};
  if (connection.terms.transport == cm::Transport::kRc) {
    attributes.qp_attr_mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    attributes.max_dest_rd_atomic = within_read_depth(connection.responder_resources());
  }
  return attributes;
}

ib_uverbs_qp_attr to_ready_to_send(const Identifier& id, const cm::Connection& connection) {
  ib_uverbs_qp_attr attributes{.qp_attr_mask = IBV_QP_STATE | IBV_QP_SQ_PSN,
                               .sq_psn = connection.remote.starting_psn.value()};
  if (connection.terms.transport == cm::Transport::kRc) {
    attributes.qp_attr_mask |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
    attributes.max_rd_atomic = within_read_depth(connection.initiator_depth());
    attributes.timeout = ack_timeout(id, &connection);
    attributes.retry_cnt = connection.terms.retry_count;
    attributes.rnr_retry = connection.remote.rnr_retry;
  }
  return attributes;
}

}  // namespace

rdma_ucm_query_route_resp describe_route(const Identifier& id, const cm::Connection* connection) {
  rdma_ucm_query_route_resp route{.src_addr = to_sockaddr(id.source),
                                  .dst_addr = to_sockaddr(id.destination)};
  if (id.device == nullptr) return route;
  route.node_guid = verbs::node_guid(id.device->device());
  route.port_num = kPortNumber;
  route.ibdev_index = id.device->device();
  ib_user_path_rec& record = route.ib_route[0];
  copy_gid(record.sgid, id.source_gid);
  copy_gid(record.dgid, id.destination_gid);
  record.pkey = wire::kDefaultPartitionKey;
  if (id.stage < Stage::kRouteResolved) return route;
  route.num_paths = record.numb_path = record.reversible = 1;
  record.mtu_selector = record.rate_selector = record.packet_life_time_selector = kSelectExactly;
  record.mtu = connection && !connection->is_lookup ? connection->terms.mtu_code
                                                    : wire::mtu_code(id.device->port_mtu());
  record.rate = IBV_RATE_100_GBPS;
  // The ACK time-out is twice the packet lifetime.
  record.packet_life_time = std::max(ack_timeout(id, connection) - 1, 0);
  record.hop_limit = id.path().hop_limit;
  record.traffic_class = id.options.type_of_service;
  return route;
}

rdma_ucm_query_addr_resp describe_addresses(const Identifier& id) {
  rdma_ucm_query_addr_resp response{};
  response.src_size = put_address(response.src_addr, to_sockaddr(id.source));
  response.dst_size = put_address(response.dst_addr, to_sockaddr(id.destination));
  if (id.device == nullptr) return response;
  response.node_guid = verbs::node_guid(id.device->device());
  response.port_num = kPortNumber;
  response.pkey = wire::kDefaultPartitionKey;
  response.ibdev_index = id.device->device();
  return response;
}

rdma_ucm_query_addr_resp describe_gids(const Identifier& id) {
  rdma_ucm_query_addr_resp response = describe_addresses(id);
  const auto gid_address = [&](const wire::Address& gid, uint16_t port) {
    return GidAddress{.gid = gid, .service_id = htobe64(cm::service_id(id.port_space, port))};
  };
  response.src_size = put_address(response.src_addr, gid_address(id.source_gid, id.source.port));
  response.dst_size = put_address(response.dst_addr, gid_address(id.destination_gid, id.destination.port));
  return response;
}

PathResponse describe_path_record(const Identifier& id, const cm::Connection* connection) {
  const rdma_ucm_query_route_resp route = describe_route(id, connection);
  const ib_user_path_rec& fields = route.ib_route[0];
  const auto exactly = [](uint32_t value) { return static_cast<uint8_t>(kSelectExactly << 6 | value); };
  const ibv_path_record packed{.dgid = std::bit_cast<ibv_gid>(id.destination_gid),
                               .sgid = std::bit_cast<ibv_gid>(id.source_gid),
                               .flowlabel_hoplimit = htobe32(fields.hop_limit),
                               .tclass = fields.traffic_class,
                               .reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1,
                               .pkey = fields.pkey,
                               .mtu = exactly(fields.mtu),
                               .rate = exactly(fields.rate),
                               .packetlifetime = exactly(fields.packet_life_time)};
  PathResponse response{.paths = route.num_paths,
                        .path = {.flags = IB_PATH_GMP | IB_PATH_PRIMARY | IB_PATH_BIDIRECTIONAL}};
  static_assert(sizeof packed == sizeof response.path.path_rec);
  std::memcpy(response.path.path_rec, &packed, sizeof packed);
  return response;
}

Result<ib_uverbs_qp_attr> describe_transition(const Identifier& id, const cm::Connection* connection,
                                              uint32_t state) {
  if (id.device == nullptr) return refuse(EINVAL, "the id has no device yet: bind it, or resolve an address");
  if (state > IBV_QPS_ERR) return refuse(EINVAL, "{} is not a queue-pair state", state);
  ib_uverbs_qp_attr attributes{};
  if (state == IBV_QPS_INIT || id.is_datagram() || connection == nullptr) {
    attributes = to_init(id, connection);
  } else if (!connection->is_open()) {
    return refuse(EINVAL, "the peer has not answered yet, or the connection has ended");
  } else if (state == IBV_QPS_RTR) {
    attributes = to_ready_to_receive(id, *connection);
  } else if (state == IBV_QPS_RTS) {
    attributes = to_ready_to_send(id, *connection);
  } else {
    return refuse(EINVAL, "a connection has attributes only for INIT, RTR and RTS");
  }
  attributes.qp_state = state;
  return attributes;
}

ib_uverbs_ah_attr describe_path(const runtime::Runtime& runtime, const wire::Path& path) {
  ib_uverbs_ah_attr attributes{
      .grh = {.sgid_index = verbs::gid_index(runtime.gids(), path.source).value_or(0),
              .hop_limit = path.hop_limit,
              .traffic_class = path.traffic_class},
      .is_global = 1,
      .port_num = kPortNumber};
  copy_gid(attributes.grh.dgid, path.destination);
  return attributes;
}

rdma_ucm_conn_param describe_offer(const cm::Message& message) {
  return {.qp_num = raw(message.offer.queue_pair),
          .srq = message.offer.shared_receives,
          .responder_resources = message.offer.initiator_depth,
          .initiator_depth = message.offer.responder_resources,
          .flow_control = message.offer.flow_control,
          .retry_count = message.terms.retry_count,
          .rnr_retry_count = message.offer.rnr_retry};
}

Error describe_rejection(const Identifier& id, cm::RejectReason reason) {
  const std::string peer = fmt::format("{} port {}", to_string(id.destination.address), id.destination.port);
  switch (reason) {
    case cm::RejectReason::kInvalidServiceId:
      return {fmt::format("nothing listens at {}", peer), ECONNREFUSED};
    case cm::RejectReason::kConsumer:
      return {fmt::format("the program at {} refused, or has ended", peer), ECONNREFUSED};
    case cm::RejectReason::kInvalidMtu:
      return {fmt::format("the interface of {} has a smaller MTU than ours", peer), ECONNREFUSED};
    default:
      return {fmt::format("{} rejected the connection with reason {}", peer, static_cast<int>(reason)),
              ECONNREFUSED};
  }
}

cm::Offer offer_from(const rdma_ucm_conn_param& parameters) {
  return {.queue_pair = wire::Qpn(parameters.qp_num & raw(wire::kMulticastQp)),
          .queue_key = kDatagramQueueKey,
          .responder_resources = parameters.responder_resources,
          .initiator_depth = parameters.initiator_depth,
          .rnr_retry = std::min(parameters.rnr_retry_count, kMostRetries),
          .flow_control = parameters.flow_control != 0,
          .shared_receives = parameters.srq != 0};
}

}  // namespace verbena::nic::rdma_cm
