#include "sim/fabric/deadlock.hpp"

#include <algorithm>
#include <map>

namespace verbena::sim {
namespace {

/// What one ingress account has waiting in stuck queues, and one port that holds some of it.
struct Held {
  uint64_t bytes = 0;
  PortId behind = kNoPort;
};
using Holdings = std::map<std::pair<PortId, uint8_t>, Held>;

Holdings find_holdings(const Network& network, const std::vector<PrioritySet>& stuck) {
  Holdings holdings;
  for (const Port& port : network.ports()) {
    for (uint8_t priority = 0; priority < kPriorities; ++priority) {
      if ((stuck[port.id] & only(priority)) == 0) continue;
      for (const Frame& frame : port.queues[priority].frames) {
        if (frame.entry == Frame::kNoEntry) continue;
        Held& held = holdings[{network.routes().ports_of(port.node)[frame.entry], priority}];
        held = {held.bytes + frame.bytes, port.id};
      }
    }
  }
  return holdings;
}

/// Lets all but the holdings drain, and frees the ports that would then be resumed. False if there are none.
bool free_resumable(const Network& network, const Holdings& holdings, std::vector<PrioritySet>& stuck) {
  std::map<NodeId, SharedBuffer> buffers;
  std::map<std::pair<PortId, uint8_t>, IngressAccount> drained;
  for (const Port& entry : network.ports()) {
    if (network.scenario().topology.is_host(entry.node)) continue;
    for (uint8_t priority = 0; priority < kPriorities; ++priority) {
      IngressAccount account = entry.ingress[priority];
      const uint64_t total = account.bytes + account.headroom_bytes;
      if (total == 0 && (stuck[opposite(entry.id)] & only(priority)) == 0) continue;
      const auto held = holdings.find({entry.id, priority});
      SharedBuffer& buffer =
          buffers.try_emplace(entry.node, network.switch_at(entry.node).buffer()).first->second;
      buffer.release(account, total - (held != holdings.end() ? held->second.bytes : 0));
      drained[{entry.id, priority}] = account;
    }
  }

  bool freed = false;
  for (const auto& [where, account] : drained) {
    const Port& entry = network.ports()[where.first];
    PrioritySet& sender = stuck[opposite(entry.id)];
    if ((sender & only(where.second)) == 0 || !buffers[entry.node].may_resume(account, entry.allowance))
      continue;
    sender &= ~only(where.second);
    freed = true;
  }
  return freed;
}

/// Each stuck port waits for another, so following them from any one leads into a cycle, or to a host that
/// pauses.
std::optional<Deadlock> find_cycle(std::span<const Port> ports, const Holdings& holdings, PortId port,
                                   uint8_t priority) {
  std::vector<PortId> walk;
  while (std::find(walk.begin(), walk.end(), port) == walk.end()) {
    if (ports[port].faces_host) return std::nullopt;
    walk.push_back(port);
    port = holdings.at({opposite(port), priority}).behind;
  }
  Deadlock deadlock{.priority = priority};
  for (auto step = std::find(walk.begin(), walk.end(), port); step != walk.end(); ++step) {
    deadlock.switches.push_back(ports[*step].node);
    deadlock.time = std::max(deadlock.time, to_duration(ports[*step].paused_since));
  }
  std::vector<NodeId>& cycle = deadlock.switches;
  std::rotate(cycle.begin(), std::min_element(cycle.begin(), cycle.end()), cycle.end());
  return deadlock;
}

}  // namespace

Blockage find_blockage(const Network& network) {
  const std::span<const Port> ports = network.ports();
  Blockage blockage;
  for (const Port& port : ports) blockage.stuck.push_back(port.pause_frames_due == 0 ? port.paused : 0);
  if (network.scenario().switches.watchdog) {
    // It empties whatever a pause holds up.
    for (const Port& port : ports) blockage.stuck[port.id] &= port.faces_host ? port.discarding : 0;
    return blockage;
  }

  Holdings holdings;
  do {
    holdings = find_holdings(network, blockage.stuck);
  } while (free_resumable(network, holdings, blockage.stuck));

  for (PortId port = 0; port < ports.size() && !blockage.deadlock; ++port) {
    const PrioritySet stuck = blockage.stuck[port];
    if (stuck != 0) blockage.deadlock = find_cycle(ports, holdings, port, std::countr_zero(stuck));
  }
  return blockage;
}

}  // namespace verbena::sim
