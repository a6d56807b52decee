#pragma once

#include <map>
#include <span>
#include <vector>

#include "core/base/random.hpp"
#include "nic/rdma_cm/identifier.hpp"

namespace verbena::nic::rdma_cm {

/// Which ids of this process hold which ports. Between processes a device's port is claimed whole,
/// whatever the address. An id with no device claims it at all of them.
class PortTable {
 public:
  PortTable(std::span<runtime::Runtime* const> devices, uint64_t seed) : devices_(devices), random_(seed) {}

  /// Takes the port of `id.source`, or chooses one for 0. A chosen port that will only be a connection's
  /// source needs no claim, because nothing is steered by it.
  Result<> bind(Identifier& id, bool may_listen);
  /// A listener shares its port with nobody, even under RDMA_OPTION_ID_REUSEADDR.
  Result<> reserve_for_listening(Identifier& id);
  /// Keeps the port's requests coming here. An incoming connection does so during its handshake, so that a
  /// resent request finds it even if the listener has gone.
  Result<> claim(Identifier& id);
  /// Gives up whatever the id holds.
  void release(Identifier& id);

  Identifier* find_listener(uint64_t service_id, const wire::Address& destination) const;
  std::vector<const Identifier*> listeners() const;

 private:
  Result<> bind_port(Identifier& id, bool needs_claim);
  void release_claims(Identifier& id);
  Result<> check_free(const Identifier& id, bool may_share) const;

  std::span<runtime::Runtime* const> devices_;
  Random random_;
  std::multimap<uint64_t, Identifier*> holders_;  ///< By service id.
  /// How many ids need each claim, by device and service id.
  std::map<std::pair<size_t, uint64_t>, uint32_t> claims_;
};

}  // namespace verbena::nic::rdma_cm
