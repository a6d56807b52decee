#pragma once

#include "nic/rdma_cm/handle_table.hpp"
#include "nic/rdma_cm/identifier.hpp"

namespace verbena::nic::rdma_cm {

/// The ids of a process and their multicast memberships, under the handles that librdmacm knows, and how many
/// events of each the program has fetched.
class IdTable {
 public:
  Result<Identifier*> create(EventQueue& queue, const rdma_ucm_create_id& command);
  Identifier& add(const Identifier& id) { return ids_.add(id); }
  Identifier& at(uint32_t handle) const { return *ids_.find(handle); }
  Result<Identifier*> find(const EventQueue& queue, uint32_t handle) const;
  /// `visit` may remove any id.
  void for_each(const std::function<void(Identifier&)>& visit) { ids_.for_each(visit); }
  /// With its memberships.
  void remove(const Identifier& id);

  std::optional<rdma_ucm_event_resp> fetch_event(EventQueue& queue);

  /// Gives the membership's handle.
  Result<uint32_t> join(const Identifier& id, uint64_t uid, const SocketAddress& group);
  /// Gives the number of the membership's events that the program has fetched.
  Result<uint32_t> leave(EventQueue& queue, uint32_t handle);

 private:
  struct Membership {
    uint32_t handle = 0;
    uint32_t owner = 0;
    uint32_t events_reported = 0;
  };

  HandleTable<Identifier> ids_;
  HandleTable<Membership> memberships_;
};

}  // namespace verbena::nic::rdma_cm
