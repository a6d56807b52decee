#include "hosted/runner/instances.hpp"

#include <cstring>
#include <fstream>

#include "core/base/units.hpp"
#include "hosted/runner/child.hpp"

namespace verbena::hosted {
namespace {

constexpr std::streamoff kOutputKept = 16 << 10;
constexpr int kLastPlainSignal = 31;

void replace_all(std::string& text, std::string_view name, const std::string& value) {
  for (size_t place = 0; (place = text.find(name, place)) != std::string::npos; place += value.size()) {
    text.replace(place, name.size(), value);
  }
}

/// The shell may be the only process that is left, so the command names the program.
std::string_view first_word(std::string_view command) {
  for (;;) {
    command.remove_prefix(std::min(command.find_first_not_of(" \t\n"), command.size()));
    const std::string_view word = command.substr(0, command.find_first_of(" \t\n"));
    if (word.find('=') == std::string_view::npos) return word.substr(word.rfind('/') + 1);
    command.remove_prefix(word.size());
  }
}

}  // namespace

std::vector<Instance> list_instances(const sim::Scenario& scenario, const std::filesystem::path& outputs) {
  std::string all_hosts;
  for (const sim::NodeId host : scenario.topology.hosts())
    all_hosts += fmt::format("{}host{}", all_hosts.empty() ? "" : ",", host);
  std::vector<Instance> instances;
  for (uint32_t entry = 0; entry < scenario.programs.entries.size(); ++entry) {
    const sim::Program& program = scenario.programs.entries[entry];
    for (const sim::NodeId host : program.hosts) {
      std::string command = program.command;
      replace_all(command, "{host}", std::to_string(host));
      replace_all(command, "{hosts}", all_hosts);
      instances.push_back({&program,
                           {.entry = entry, .host = host, .command = command, .start_time = program.start},
                           outputs / sim::output_name(entry, host)});
    }
  }
  return instances;
}

Result<> prepare_output_folder(const std::filesystem::path& outputs) {
  if (outputs.empty()) return {};
  std::error_code error;
  std::filesystem::create_directories(outputs, error);
  if (error) return fail("cannot make the folder {}: {}", outputs.string(), error.message());
  for (const auto& file : std::filesystem::directory_iterator(outputs, error)) {
    const std::string stem = file.path().stem();
    const bool is_numbered =
        std::ranges::count(stem, '-') == 1 && stem.find_first_not_of("0123456789-") == std::string::npos;
    if (is_numbered && file.path().extension() == ".out") std::filesystem::remove(file, error);
  }
  return {};
}

std::string describe(const Instance& instance, const ProcessEntry& process) {
  const std::string_view name = process.name.data();
  return fmt::format("program {} ({}) on host{}", instance.result.entry + 1,
                     name.empty() || name == "sh" ? first_word(instance.result.command) : name, process.host);
}

std::string_view describe(Wait wait) {
  switch (wait) {
    case Wait::kCost: return "loops on calls that change nothing";
    case Wait::kFutex: return "waits for a lock or another thread";
    case Wait::kSleep: return "sleeps";
    case Wait::kSignal: return "waits for a signal";
    case Wait::kChild: return "waits for a child";
    case Wait::kDescriptor: return "waits for a socket, a pipe or an event";
    case Wait::kPolling: return "polls and finds nothing";
    case Wait::kSpinning: break;
  }
  return "spins on memory that does not change";
}

std::optional<std::string> record_end(Instance& instance, const ProcessEntry& process, int status) {
  sim::ProgramResult& result = instance.result;
  const bool killed = status > kSignalStatus && status <= kSignalStatus + kLastPlainSignal;
  result.end = killed ? sim::ProgramResult::End::kKilled : sim::ProgramResult::End::kExited;
  result.status = killed ? status - kSignalStatus : status;
  result.end_time = sim::to_duration(process.now);
  result.failed = status != 0;
  if (!result.failed) return std::nullopt;
  const std::string how = killed ? fmt::format("was killed by SIG{} ({})", sigabbrev_np(result.status),
                                               sigdescr_np(result.status))
                                 : fmt::format("exited with status {}", status);
  std::string output = last_output(instance);
  output.erase(output.find_last_not_of(" \t\r\n") + 1);
  output.erase(0, output.rfind('\n') + 1);
  constexpr size_t kLongestQuote = 200;
  return fmt::format(
      "At {}, {} {}{}", format_duration(result.end_time), describe(instance, process), how,
      output.empty() ? "." : fmt::format(". Its last line: {}", output.substr(0, kLongestQuote)));
}

std::string last_output(const Instance& instance) {
  std::ifstream file(instance.output, std::ios::ate);
  const std::streamoff size = file.tellg();
  file.seekg(std::max<std::streamoff>(size - kOutputKept, 0));
  if (std::string part_of_line; size > kOutputKept) std::getline(file, part_of_line);
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace verbena::hosted
