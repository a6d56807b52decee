// The keys of a TOML scenario about paths and full queues.

#include "sim/fabric/balancing.hpp"
#include "sim/input/loader.hpp"

namespace verbena::sim {

void read_routing(Section section, Scenario& scenario) {
  RoutingSettings& routing = scenario.routing;
  std::vector<std::string> names;
  for (const Balancing& balancing : all_balancings()) names.emplace_back(balancing.name);
  const bool chosen = section.read("balance", routing.balance, [&](std::string_view text) {
    return Section::parse_choice(text, names).map([&](size_t index) { return names[index]; });
  });
  section.duration("failure_delay", routing.failure_delay);
  section.count("entropies", routing.entropies);
  section.duration("freeze", routing.freeze);
  section.duration("flowlet_gap", routing.flowlet_gap);
  section.count("samples", routing.samples);
  if (chosen && find_balancing(routing.balance)->reorders())
    scenario.hosts.nic.recovery.mode = engine::Recovery::kSelective;
}

void read_queueing(Section section, Scenario& scenario) {
  SwitchSettings& switches = scenario.switches;
  section.duration("watchdog", switches.watchdog);
  section.size("queue", switches.queue_bytes);
  section.flag("trim", switches.trim);
  if (!section.flag("pfc", switches.pfc)) {
    switches.pfc &= !switches.trim && !switches.queue_bytes;
  } else if (switches.pfc && !section.has("trim")) {
    switches.trim = false;  // A preset's.
  }
  if (!switches.trim) return;
  scenario.hosts.nic.recovery.mode = engine::Recovery::kSelective;
  scenario.transport.ack_priority = 0;
}

void read_pause_storm(Section& entry, const Loader& loader) {
  std::vector<NodeId> hosts;
  PauseStorm storm;
  entry.require({"hosts"});
  entry.hosts("hosts", hosts, loader.topology());
  entry.read_checked(
      [&] {
        entry.duration("time", storm.time);
        entry.duration("end", storm.end_time);
      },
      [&] { return check_times(storm); });
  for (const NodeId host : hosts)
    loader.scenario().pause_storms.push_back({host, storm.time, storm.end_time});
}

}  // namespace verbena::sim
