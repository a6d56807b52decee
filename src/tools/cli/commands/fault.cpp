#include <algorithm>
#include <array>

#include "nic/link/rendezvous.hpp"
#include "nic/runtime/options.hpp"
#include "tools/cli/command.hpp"
#include "tools/common/messages.hpp"

namespace verbena::tools {
namespace {

using nic::link::FaultCommand;

constexpr std::array kChangeableFaults = {"--loss", "--reorder", "--duplicate", "--delay"};

/// They are read as `verbena run` reads them.
Result<> read_changes(const Arguments& arguments, FaultCommand& command) {
  nic::runtime::Options options;
  for (const nic::runtime::OptionSpec& option : nic::runtime::option_table()) {
    const auto text = arguments.get(std::string(option.name));
    const auto parsed = text ? option.parse(*text, options) : Result<>();
    if (!parsed) return fail("{}: {}", option.name, parsed.error().message);
  }
  const nic::link::Faults& faults = options.link.faults;
  if (arguments.has("--loss")) command.loss = faults.loss;
  if (arguments.has("--reorder")) command.reorder = faults.reorder;
  if (arguments.has("--duplicate")) command.duplicate = faults.duplicate;
  if (arguments.has("--delay")) command.delay = faults.delay;
  if (command.loss || command.reorder || command.duplicate || command.delay) return {};
  return fail("say what to change: --loss, --reorder, --duplicate or --delay");
}

Result<int> send_to_devices(const Arguments& arguments, FaultCommand::Kind kind) {
  FaultCommand command{.kind = kind};
  const auto read = as_input(first_failure({
      arguments.read("IP", command.address, wire::parse_address),
      arguments.read("OTHER", command.other, wire::parse_address),
      kind == FaultCommand::Kind::kSpoil ? read_changes(arguments, command) : Result<>(),
  }));
  if (!read) return failure_of(read);
  bool reached = false;
  for (const uint8_t slot : nic::link::live_slots()) {
    const auto obeyed = nic::link::send_fault_command(slot, command);
    const bool is_late = !obeyed && obeyed.error().code == ETIMEDOUT;
    if (is_late)
      print_warnings({fmt::format("the process in slot {} is stopped or busy; it obeys when it runs", slot)});
    reached |= is_late || obeyed.value_or(false);
  }
  if (reached || kind == FaultCommand::Kind::kReset) return 0;
  std::string place = command.address ? " at " + to_string(*command.address) : "";
  if (arguments.has("OTHER")) place += " or " + to_string(command.other);
  return fail("no process of this user has a device open{}; `verbena stat` lists the devices", place);
}

Command action(std::string name, std::string summary, FaultCommand::Kind kind, std::vector<Option> options) {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .options = std::move(options),
          .run = [kind](const Arguments& arguments) { return send_to_devices(arguments, kind); }};
}

}  // namespace

Command fault_command() {
  using enum FaultCommand::Kind;
  const std::vector<Option> path = {{"IP", "", "The address at one end", true},
                                    {"OTHER", "", "The address at the other end", true}};
  const std::vector<Option> port = {{"IP", "", "The address of the port", true}};
  std::vector<Option> changes = {{"IP", "", "Only the devices with this address"}};
  for (const nic::runtime::OptionSpec& option : nic::runtime::option_table()) {
    if (std::ranges::count(kChangeableFaults, option.name) == 0) continue;
    changes.push_back({std::string(option.name), std::string(option.value), std::string(option.help)});
  }
  return {
      .name = "fault",
      .summary = "Cut paths, take ports down, and change loss and delay, while programs run",
      .subcommands = {action("cut", "Lose every packet between two addresses, both ways", kCut, path),
                      action("heal", "Mend a path that was cut", kHeal, path),
                      action("down", "Take a port down", kPortDown, port),
                      action("up", "Bring a port up again", kPortUp, port),
                      action("set", "Change what happens to the packets that devices send", kSpoil, changes),
                      action("reset", "Undo every fault of this command", kReset, {})},
      .details = "It acts on the devices that this user's processes have open in this network namespace."};
}

}  // namespace verbena::tools
