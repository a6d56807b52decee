#pragma once

#include <set>
#include <unordered_map>

#include "core/cm/manager.hpp"
#include "nic/rdma_cm/handle_table.hpp"
#include "nic/rdma_cm/identifier.hpp"
#include "nic/rdma_cm/peer_watch.hpp"
#include "nic/rdma_cm/port_table.hpp"
#include "nic/runtime/runtime.hpp"

namespace verbena::nic::verbs::ucm {

/// What the kernel's rdma_cm does, for one process: ids, their ports, and their connections.
///
/// Hold the runtime's lock for every call, and call settle() after each command. A refusal has the errno that
/// Linux gives.
class Service final : private runtime::Agent {
 public:
  /// Starts it on first use. It lives as long as the runtime.
  static Service& of(runtime::Runtime& runtime);

  // Ids and events (service.cpp).
  Result<Identifier*> create(EventQueue& queue, const rdma_ucm_create_id& command);
  Result<Identifier*> find(const EventQueue& queue, uint32_t handle) const;
  const cm::Connection* connection_of(const Identifier& id) const { return manager_.find(id.connection); }
  void destroy(Identifier& id);
  void destroy_all(const EventQueue& queue);
  void migrate(Identifier& id, EventQueue& queue);
  std::optional<rdma_ucm_event_resp> fetch_event(EventQueue& queue);
  /// Turns what the manager has to say into events and packets.
  void settle(Time now);

  // Addresses (addressing.cpp).
  Result<> bind(Identifier& id, const SocketAddress& address, bool may_listen);
  Result<> listen(Identifier& id, uint32_t backlog);
  Result<> resolve_address(Identifier& id, const std::optional<SocketAddress>& source,
                           SocketAddress destination);
  Result<> resolve_route(Identifier& id);
  /// Gives the membership's handle.
  Result<uint32_t> join(Identifier& id, uint64_t uid, const SocketAddress& group);
  /// Gives the number of the membership's events that the program has fetched.
  Result<uint32_t> leave(EventQueue& queue, uint32_t handle);

  // Connections (connecting.cpp).
  Result<> connect(Identifier& id, const rdma_ucm_conn_param& parameters);
  Result<> accept(Identifier& id, const rdma_ucm_accept& command);
  Result<> reject(Identifier& id, const rdma_ucm_reject& command);
  Result<> disconnect(Identifier& id);
  Result<> notify(Identifier& id, uint32_t event);

 private:
  struct Membership {
    uint32_t handle = 0;
    uint32_t owner = 0;
    uint32_t events_reported = 0;
  };
  using Parameters = decltype(rdma_ucm_event_resp::param);

  Service(runtime::Runtime& runtime, uint64_t seed);

  void handle_mad(const wire::Path& path, const wire::Mad& mad, Time now) override;
  void handle_timer(Time now) override;
  void handle_exit(Time now) override;
  bool has_unfinished_work() const override;
  std::string describe() const override;

  void post(const Identifier& id, EventCode code, int status = 0, const Parameters& parameters = {});
  void drop_connection(Identifier& id, Time now);
  bool is_disconnecting(cm::CommunicationId id) const;
  void transmit(const cm::Transmission& transmission, Time now);
  std::optional<wire::Address> own_gid_for(const wire::Address& address) const;
  Result<wire::Address> choose_source_gid(const Identifier& id) const;
  void handle_manager_event(const cm::Event& event, Time now);
  void handle_request(const cm::Event& event, Time now);
  void announce(Identifier& listener, const cm::Event& request, const cm::IpHeader& header, Time now);
  void handle_lookup_reply(const Identifier& id, const cm::Message& reply);

  runtime::Runtime& runtime_;
  cm::Manager manager_;
  PortTable ports_;
  PeerWatch peers_;
  HandleTable<Identifier> identifiers_;
  HandleTable<Membership> memberships_;
  std::unordered_map<cm::CommunicationId, Identifier*> owners_;

  // What an exiting process waits for: answers to its DREQs, and resends of what it answered last.
  std::set<cm::CommunicationId> unanswered_disconnects_;
  Time answer_resends_until_{};
};

}  // namespace verbena::nic::verbs::ucm
