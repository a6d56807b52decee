#pragma once

#include <unordered_map>

#include "core/cm/manager.hpp"
#include "nic/rdma_cm/id_table.hpp"
#include "nic/rdma_cm/last_messages.hpp"
#include "nic/rdma_cm/peer_watch.hpp"
#include "nic/rdma_cm/port_table.hpp"

namespace verbena::nic::rdma_cm {

/// The connections of one device: it drives a communication manager with its ids' commands and with the
/// datagrams that arrive, and turns what the manager says into events and datagrams.
class Device final : runtime::Agent {
 public:
  Device(runtime::Runtime& runtime, IdTable& ids, PortTable& ports, uint64_t seed);

  const cm::Connection* connection_of(const Identifier& id) const { return manager_->find(id.connection); }
  Result<> connect(Identifier& id, const rdma_ucm_conn_param& parameters);

  // For an id that has a connection.
  Result<> accept(Identifier& id, const rdma_ucm_accept& command);
  Result<> reject(Identifier& id, const rdma_ucm_reject& command);
  Result<> disconnect(Identifier& id, const rdma_ucm_disconnect& command);
  Result<> notify(Identifier& id, const rdma_ucm_notify& command);
  void release(Identifier& id);

  /// Call it after each command.
  void settle(Time now);

 private:
  void handle_mad(const wire::Path& path, const wire::Mad& mad, Time now) override;
  void handle_timer(Time now) override;
  void handle_reopen() override;
  void handle_exit(Time now) override;
  bool has_unfinished_work() const override { return last_messages_.are_due(*manager_, runtime_.now()); }
  void describe(status::Description& description) const override;

  void handle_event(const cm::Event& event, Time now);
  void handle_request(const cm::Event& event, Time now);
  void announce(Identifier& listener, const cm::Event& request, const cm::IpHeader& header, Time now);

  runtime::Runtime& runtime_;
  IdTable& ids_;
  PortTable& ports_;
  Random random_;
  std::optional<cm::Manager> manager_;  ///< Made anew for each slot that the device has.
  std::unordered_map<cm::CommunicationId, Identifier*> owners_;
  PeerWatch peers_;
  LastMessages last_messages_;
};

}  // namespace verbena::nic::rdma_cm
