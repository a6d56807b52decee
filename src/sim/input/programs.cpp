// [[program]] and [programs].

#include "sim/input/traffic_kind.hpp"

namespace verbena::sim {
namespace {

/// The nearest to the default for other traffic that verbs can name.
constexpr uint32_t kDefaultProgramMtu = 1024;

void read_duration_within(Section& section, std::string_view key, Duration& target, Duration least,
                          Duration most) {
  if (section.duration(key, target) && (target < least || target > most)) {
    section.complain(key,
                     fmt::format("it must be from {} to {}", format_duration(least), format_duration(most)));
  }
}

void read_program_settings(Section section, ProgramSettings& settings) {
  using namespace std::chrono_literals;
  CallCosts& costs = settings.costs;
  // A loop of calls that cost nothing would never end.
  for (const auto& [key, cost] : {std::pair("post_cost", &costs.post),
                                  {"poll_cost", &costs.poll},
                                  {"clock_cost", &costs.clock},
                                  {"system_call_cost", &costs.system_call},
                                  {"wake_up_time", &costs.wake_up},
                                  {"socket_delay", &costs.socket}}) {
    read_duration_within(section, key, *cost, 1ns, 1s);
  }
  read_duration_within(section, "idle_limit", settings.idle_limit, 1ms, kMaxTime);
  read_duration_within(section, "compute_limit", settings.compute_limit, 100ms, kMaxTime);
}

Program read_program(Section& entry, const Loader& loader) {
  Program program;
  entry.require({"hosts", "command"});
  entry.read_checked(
      [&] {
        entry.hosts("hosts", program.hosts, loader.topology());
        entry.text("command", program.command);
        entry.flag("server", program.server);
        read_start_and_priority(entry, program);
      },
      [&] { return check_program(loader.topology(), program); });
  if (program.hosts.empty()) entry.complain("hosts", "the list is empty");
  if (program.command.find_first_not_of(" \t\r\n") == std::string::npos)
    entry.complain("command", "it is empty");
  return program;
}

}  // namespace

void read_programs(Section& root, const Loader& loader) {
  Scenario& scenario = loader.scenario();
  std::vector<Program>& entries = scenario.programs.entries;
  read_program_settings(root.section("programs"), scenario.programs.settings);
  size_t count = 0;
  for (Section& entry : root.sections("program")) {
    if (!root.ok()) return;
    count += entries.emplace_back(read_program(entry, loader)).hosts.size();
    if (count > kMaxPrograms)
      entry.complain("hosts", fmt::format("a scenario can start at most {} programs", kMaxPrograms));
  }
  if (entries.empty()) return;
  Section transport = root.section("transport");
  if (!transport.has("mtu")) scenario.transport.mtu = kDefaultProgramMtu;
  if (const auto valid = check_program_mtu(scenario.transport.mtu); !valid)
    transport.complain("mtu", valid.error().message);
  if (std::ranges::all_of(entries, &Program::server) && !root.has("traffic")) {
    root.complain("program", "all are servers and there is no traffic, so the run would end at once");
  }
}

}  // namespace verbena::sim
