#pragma once

#include "core/cm/connection.hpp"
#include "nic/rdma_cm/identifier.hpp"

// Ids, connections and messages in the structures that librdmacm reads and writes.
namespace verbena::nic::rdma_cm {

/// `connection` is the id's, if it has one.
rdma_ucm_query_route_resp describe_route(const Identifier& id, const cm::Connection* connection);
/// The same in parts: the id's IP addresses, its GIDs as AF_IB addresses, and its path record.
rdma_ucm_query_addr_resp describe_addresses(const Identifier& id);
rdma_ucm_query_addr_resp describe_gids(const Identifier& id);
struct PathResponse {
  uint32_t paths = 0;
  uint32_t reserved = 0;
  ib_path_rec_data path{};
};
PathResponse describe_path_record(const Identifier& id, const cm::Connection* connection);
/// What the id's queue pair needs to reach `state`.
Result<ib_uverbs_qp_attr> describe_transition(const Identifier& id, const cm::Connection* connection,
                                              uint32_t state);
ib_uverbs_ah_attr describe_path(const runtime::Runtime& runtime, const wire::Path& path);

/// The peer's offer, as this end should match it.
rdma_ucm_conn_param describe_offer(const cm::Message& message);
cm::Offer offer_from(const rdma_ucm_conn_param& parameters);
Error describe_rejection(const Identifier& id, cm::RejectReason reason);

template <typename Parameters>
void set_private_data(Parameters& parameters, std::span<const std::byte> data) {
  std::copy(data.begin(), data.end(), reinterpret_cast<std::byte*>(parameters.private_data));
  parameters.private_data_len = data.size();
}

template <typename Parameters>
cm::PrivateData private_data_of(const Parameters& parameters) {
  const auto* first = reinterpret_cast<const std::byte*>(parameters.private_data);
  return {first, first + parameters.private_data_len};
}

}  // namespace verbena::nic::rdma_cm
