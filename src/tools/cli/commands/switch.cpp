#include <sys/signalfd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "core/base/units.hpp"
#include "nic/status/counters_file.hpp"
#include "tools/cli/group_options.hpp"
#include "tools/cli/nic_options.hpp"
#include "tools/common/messages.hpp"
#include "tools/switch/hosted_switch.hpp"
#include "tools/switch/live_switch.hpp"

namespace verbena::tools {
namespace {

constexpr uint32_t kMostSwitchClients = 30'000;
/// A switch takes these, so that one set of options serves a whole job, but it has no queue pairs for them.
constexpr std::array kOptionsOfProgramsOnly = {"--recovery-pool", "--stateless", "--context-cache",
                                               "--explain",       "--fault",     "--part-id"};

Result<os::Descriptor> catch_stop_signals() {
  std::signal(SIGPIPE, SIG_IGN);  // Whoever read the log may have gone.
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM}) sigaddset(&signals, number);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return os::adopt(signalfd(-1, &signals, SFD_CLOEXEC), "watch for signals");
}

Result<Duration> parse_member_timeout(std::string_view text) {
  using namespace std::chrono_literals;
  auto timeout = parse_duration(text);
  if (timeout && (*timeout < 100ms || *timeout > 24h)) return fail("'{}' is not from 100ms to a day", text);
  return timeout;
}

Result<> serve_groups(const Arguments& arguments, const nic::runtime::Options& options) {
  multicast::SwitchConfig config;
  uint16_t port = multicast::control::kDefaultPort;
  const auto stop =
      first_failure(
          {
              read_group_options(arguments, port, config.secret),
              arguments.read("--max-clients", config.max_clients, count_within(1, kMostSwitchClients)),
              arguments.read("--max-members", config.max_members, count_within(1, kMostSwitchClients)),
              arguments.read("--timeout", config.timeout, parse_member_timeout),
          })
          .and_then(catch_stop_signals);
  if (!stop) return failure_of(stop);
  if (is_on_simulated_host())
    return run_hosted_switch(std::move(config), port, arguments.flag("--quiet"), stop->get());
  // The TCP port comes first, so that a second switch leaves the first one's capture alone.
  auto listener = nic::link::Addresses::discover(options.link.address)
                      .and_then([&](const nic::link::Addresses& addresses) {
                        return ControlListener::open(addresses.gids().front(), port);
                      });
  if (!listener) return failure_of(listener);
  discard_old_files(arguments, options);
  LiveSwitch device(options, arguments.flag("--quiet"));
  if (auto opened = device.open(std::move(config), std::move(*listener)); !opened) return opened;
  device.run(stop->get());
  if (options.counters_path.empty()) return {};
  return nic::status::CountersFile::open(options.counters_path).and_then([&](const auto& file) {
    return file.add(device.counters());
  });
}

Result<int> run_switch(const Arguments& arguments) {
  const auto options = apply_nic_options(arguments);
  if (!options) return failed_with(kUsageStatus, options.error());
  if (!options->devices.empty()) {
    return failed_with(kUsageStatus, {"a switch has one port, so give it --address in place of --device"});
  }
  for (const std::string name : kOptionsOfProgramsOnly) {
    if (arguments.has(name)) print_warnings({name + " has no effect on a switch; give it to `verbena run`"});
  }
  return serve_groups(arguments, options_by_device(*options).front()).map([] { return 0; });
}

}  // namespace

Command switch_command() {
  std::vector<Option> options = with_group_options(
      {{"--max-clients", "N", "Senders and members of all groups together (default 1000)"},
       {"--max-members", "N", "Members of one group (default 256)"},
       {"--timeout", "TIME", "A member that owes an answer for this long is dead (default 5s)"}});
  for (Option& option : nic_options()) {
    if (option.name == "--device") continue;
    if (std::ranges::count(kOptionsOfProgramsOnly, option.name) > 0)
      option.help = "Has no effect on a switch";
    options.push_back(std::move(option));
  }
  return {.name = "switch",
          .summary = "Run a multicast switch, which copies one WRITE to every member of a group",
          .options = std::move(options),
          .run = run_switch,
          .details =
              "It needs no privilege, and runs until SIGINT or SIGTERM. Without --address only this host can "
              "reach it."};
}

}  // namespace verbena::tools
