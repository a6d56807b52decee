#include <cstdio>
#include <thread>

#include "tools/cli/command.hpp"
#include "tools/stat/sampler.hpp"
#include "tools/stat/text.hpp"

namespace verbena::tools {
namespace {

constexpr int kStatVersion = 1;

struct StatOptions {
  Duration interval = std::chrono::milliseconds(500);
  uint64_t count = 1;
  uint64_t pid = 0;
};

void print_report(const StatJson& processes, bool as_json) {
  if (as_json) {
    fmt::print("{}\n", StatJson{{"version", kStatVersion}, {"processes", processes}}.dump());
  } else if (processes.empty()) {
    fmt::print("No process of this user has the device open in this network namespace.\n");
  } else {
    for (const StatJson& process : processes) print_process(process);
  }
  std::fflush(stdout);
}

Result<StatOptions> read_stat_options(const Arguments& arguments) {
  StatOptions options;
  const auto read = first_failure({
      arguments.read("--interval", options.interval, parse_duration),
      arguments.read("--count", options.count, count_within(0)),
      arguments.read("--pid", options.pid, count_within(1)),
  });
  if (!read) return failure_of(read);
  if (options.interval <= Duration::zero()) return fail("--interval: it must be more than 0");
  return options;
}

Result<int> show_statistics(const Arguments& arguments) {
  const auto options = as_input(read_stat_options(arguments));
  if (!options) return failure_of(options);
  Sampler sampler;
  for (uint64_t shown = 0; options->count == 0 || shown < options->count; ++shown) {
    if (sampler.saw_any() || shown > 0) std::this_thread::sleep_for(options->interval);
    StatJson processes = StatJson::array();
    for (StatJson& process : sampler.sample()) {
      if (options->pid == 0 || count_of(process, "pid") == options->pid)
        processes.push_back(std::move(process));
    }
    if (options->pid != 0 && processes.empty()) {
      return fail(
          "process {} does not answer: it must be this user's, running in this network namespace, "
          "with the device open",
          options->pid);
    }
    print_report(processes, arguments.flag("--json"));
  }
  return 0;
}

}  // namespace

Command stat_command() {
  return {
      .name = "stat",
      .summary = "Show each live process's queue pairs, rates, resends and errors",
      .options = {{"--json", "", "One JSON object a report, on one line, with every counter and queue pair"},
                  {"--pid", "PID", "Only this process"},
                  {"--interval", "TIME", "The time over which rates are taken (default 500ms)"},
                  {"--count", "N", "How many reports to give; 0 goes on until interrupted (default 1)"}},
      .run = show_statistics,
      .details = "It sees this user's processes in this network namespace."};
}

}  // namespace verbena::tools
