#pragma once

#include <map>
#include <span>

#include "nic/rdma_cm/port_table.hpp"

namespace verbena::nic::rdma_cm {

/// The GID of `device` that stands for an address of this host. Its first stands for all of 127.0.0.0/8.
std::optional<wire::Address> own_gid_for(const runtime::Runtime& device, const wire::Address& address);

/// Gives ids their addresses and, by those, their devices. It keeps the ids that wait for a neighbour.
class Addressing final : runtime::Agent {
 public:
  Addressing(std::span<runtime::Runtime* const> devices, PortTable& ports);

  Result<> bind(Identifier& id, const SocketAddress& address, bool may_listen = true);
  Result<> listen(Identifier& id, uint32_t backlog);
  Result<> resolve_address(Identifier& id, const std::optional<SocketAddress>& source,
                           SocketAddress destination, Duration timeout);
  static Result<> resolve_route(Identifier& id);
  void cancel(Identifier& id) { queries_.erase(id.handle); }

 private:
  /// What an id will have once its destination's neighbour is known.
  struct Query {
    Identifier* id = nullptr;
    runtime::Runtime* device = nullptr;
    wire::Path path;
    SocketAddress destination;
    Time deadline;
  };

  Result<Query> plan(Identifier& id, const SocketAddress& destination) const;
  static void complete(const Query& query);
  void handle_timer(Time now) override;

  std::span<runtime::Runtime* const> devices_;
  PortTable& ports_;
  std::map<uint32_t, Query> queries_;  ///< By the id's handle.
  Duration look_interval_{};
};

}  // namespace verbena::nic::rdma_cm
