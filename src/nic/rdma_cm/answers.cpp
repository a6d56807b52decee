#include "nic/rdma_cm/answers.hpp"

#include <algorithm>
#include <cerrno>

#include "nic/verbs/port.hpp"

namespace verbena::nic::verbs::ucm {
namespace {

constexpr uint8_t kSelectExactly = 2;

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

ib_uverbs_qp_attr to_ready_to_receive(const runtime::Runtime& runtime, const Identifier& id,
                                      const cm::Connection& connection) {
  ib_uverbs_qp_attr attributes{
      .qp_attr_mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
      .path_mtu = connection.terms.mtu_code,
      .rq_psn = connection.local.starting_psn.value(),
      .dest_qp_num = raw(connection.remote.queue_pair),
      .ah_attr = describe_path(runtime, id.path())};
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

rdma_ucm_query_route_resp describe_route(const runtime::Runtime& runtime, const Identifier& id,
                                         const cm::Connection* connection) {
  rdma_ucm_query_route_resp route{.src_addr = to_sockaddr(id.source),
                                  .dst_addr = to_sockaddr(id.destination)};
  if (!id.source_gid) return route;
  route.node_guid = node_guid();
  route.port_num = kPortNumber;
  route.ibdev_index = kDeviceIndex;
  ib_user_path_rec& record = route.ib_route[0];
  copy_gid(record.sgid, *id.source_gid);
  copy_gid(record.dgid, id.destination_gid);
  record.pkey = wire::kDefaultPartitionKey;
  if (id.stage < Stage::kRouteResolved) return route;
  route.num_paths = record.numb_path = record.reversible = 1;
  record.mtu_selector = record.rate_selector = record.packet_life_time_selector = kSelectExactly;
  record.mtu =
      connection && !connection->is_lookup ? connection->terms.mtu_code : mtu_code(runtime.port_mtu());
  record.rate = IBV_RATE_100_GBPS;
  // The ACK time-out is twice the packet lifetime.
  record.packet_life_time = std::max(ack_timeout(id, connection) - 1, 0);
  record.hop_limit = id.path().hop_limit;
  record.traffic_class = id.options.type_of_service;
  return route;
}

Result<ib_uverbs_qp_attr> describe_transition(const runtime::Runtime& runtime, const Identifier& id,
                                              const cm::Connection* connection, uint32_t state) {
  if (!id.source_gid) return refuse(EINVAL, "the id has no device yet: bind it, or resolve an address");
  if (state > IBV_QPS_ERR) return refuse(EINVAL, "{} is not a queue-pair state", state);
  ib_uverbs_qp_attr attributes{};
  if (state == IBV_QPS_INIT || id.is_datagram() || connection == nullptr) {
    attributes = to_init(id, connection);
  } else if (!connection->is_open()) {
    return refuse(EINVAL, "the peer has not answered yet, or the connection has ended");
  } else if (state == IBV_QPS_RTR) {
    attributes = to_ready_to_receive(runtime, id, *connection);
  } else if (state == IBV_QPS_RTS) {
    attributes = to_ready_to_send(id, *connection);
  } else {
    return refuse(EINVAL, "a connection has attributes only for INIT, RTR and RTS");
  }
  attributes.qp_state = state;
  return attributes;
}

ib_uverbs_ah_attr describe_path(const runtime::Runtime& runtime, const wire::Path& path) {
  ib_uverbs_ah_attr attributes{.grh = {.sgid_index = gid_index(runtime.gids(), path.source).value_or(0),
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

}  // namespace verbena::nic::verbs::ucm
