#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include "core/base/random.hpp"
#include "sim/fabric/routes.hpp"

namespace verbena::sim {

/// A policy at a host: gives each data packet of one connection the entropy that picks its path.
class EntropySource {
 public:
  virtual ~EntropySource() = default;

  virtual uint16_t next(Time now) = 0;
  /// A packet with this entropy was answered. It is congested if it was marked or trimmed.
  virtual void handle_answer(uint16_t /*entropy*/, bool /*congested*/, Time /*now*/) {}
  /// A packet vanished.
  virtual void handle_timeout(Time /*now*/) {}
};

/// A policy in one switch: picks the way of each data packet that has several.
class HopChooser {
 public:
  virtual ~HopChooser() = default;

  /// `ports` are the fabric's, and those of `hops` are as they stand at `now`.
  virtual Hop choose(std::span<const Hop> hops, std::span<const Port> ports, const FlowKey& key,
                     Picoseconds now) = 0;
};

/// A value of `routing.balance`. Each file of balancing/ defines one, as `Balancing <file>_balancing()`.
struct Balancing {
  std::string_view name;
  std::unique_ptr<EntropySource> (*at_host)(const RoutingSettings&, Random) = nullptr;
  std::unique_ptr<HopChooser> (*in_switch)(const RoutingSettings&, Random) = nullptr;

  bool reorders() const { return at_host != nullptr || in_switch != nullptr; }
};

template <typename Interface, typename Policy>
std::unique_ptr<Interface> make_policy(const RoutingSettings& settings, Random random) {
  return std::make_unique<Policy>(settings, random);
}

std::span<const Balancing> all_balancings();
/// Null if there is none of that name.
const Balancing* find_balancing(std::string_view name);

/// Whether a packet may be spread over paths, or trimmed: RC's data between two hosts. Only that transport
/// puts up with either.
inline bool is_bulk_data(const wire::Packet& packet, const Topology& topology) {
  return packet.opcode <= wire::Opcode::kAtomicWrite && wire::info(packet.opcode).has(wire::kPayload) &&
         topology.is_host(node_of(packet.path.source)) && topology.is_host(node_of(packet.path.destination));
}

}  // namespace verbena::sim
