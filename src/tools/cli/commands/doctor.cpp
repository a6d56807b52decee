#include <algorithm>
#include <array>

#include "hosted/runner/programs.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/nic_options.hpp"
#include "tools/common/installation.hpp"
#include "tools/common/messages.hpp"
#include "tools/doctor/checks.hpp"

namespace verbena::tools {
namespace {

doctor::Finding check_virtual_time() {
  const auto usable = hosted::check_machine(installation_root()).and_then(hosted::check_fixed_addresses);
  if (usable) return {"virtual time", doctor::Verdict::kFine, "real programs can run in the simulator"};
  const std::string& message = usable.error().message;
  const size_t cure = message.find("; ");
  return {"virtual time", doctor::Verdict::kWarning, message.substr(0, cure),
          cure != std::string::npos ? message.substr(cure + 2) : ""};
}

Result<int> examine(const Arguments& arguments) {
  const auto options = apply_nic_options(arguments);
  if (!options) return failed_with(kUsageStatus, options.error());
  std::vector<doctor::Finding> findings = doctor::check_machine(options->link);
  findings.push_back(check_virtual_time());
  if (arguments.has("PROGRAM")) findings.push_back(doctor::check_program(arguments.all("PROGRAM").front()));

  static constexpr std::array kVerdicts = {"ok", "warning", "problem"};
  for (const doctor::Finding& finding : findings) {
    fmt::print("{:<9}{}: {}\n", kVerdicts[static_cast<size_t>(finding.verdict)], finding.subject,
               finding.text);
    if (!finding.cure.empty()) fmt::print("{:<9}cure: {}\n", "", finding.cure);
  }
  return std::ranges::count(findings, doctor::Verdict::kProblem, &doctor::Finding::verdict) > 0 ? 1 : 0;
}

}  // namespace

Command doctor_command() {
  Command command{
      .name = "doctor",
      .summary = "Say what on this machine will not work, and the cure",
      .options = nic_options(),
      .run = examine,
      .details = "A warning costs speed or a feature. The exit status is 1 if there is a problem."};
  std::erase_if(command.options, [](const Option& option) {
    return option.name != "--link" && option.name != "--address" && option.name != "--socket-buffer";
  });
  command.options.push_back({.name = "PROGRAM",
                             .help = "Also check whether this program can be preloaded; it is not run",
                             .repeated = true});
  return command;
}

}  // namespace verbena::tools
