#include "hosted/runner/programs.hpp"
#include "sim/report/interruption.hpp"
#include "sim/report/memory.hpp"
#include "sim/report/programs.hpp"
#include "sim/report/progress_bar.hpp"
#include "sim/report/run_files.hpp"
#include "sim/report/summary.hpp"
#include "sim/report/trace_files.hpp"
#include "tools/cli/study_options.hpp"
#include "tools/common/installation.hpp"
#include "tools/common/messages.hpp"

namespace verbena::tools {
namespace {

Result<sim::Input> read_sim_input(const Arguments& arguments) {
  const auto settings = read_settings(arguments, "--set");
  if (!settings) return failure_of(settings);
  return read_scenario_file(arguments).and_then(
      [&](const sim::Text& file) { return sim::parse_input(file, *settings, sim::read_from_disk); });
}

Result<> write_sim_outputs(const sim::Input& input, const sim::Results& results,
                           const std::filesystem::path& out) {
  if (auto written = sim::write_fork_outputs(input, results); !written) return written;
  std::vector<std::string> names;
  names.reserve(input.fork_outputs.size() + 1);
  for (const sim::ForkOutput& output : input.fork_outputs) names.push_back(output.path);
  if (!out.empty()) {
    if (auto written = sim::write_run_folder(input, results, out); !written) return written;
    names.push_back((out / "report.html").string() + ", with figures, CSV and JSON beside it");
  }
  if (!names.empty()) fmt::print("Wrote {}.\n", sim::join(names, ", "));
  if (out.empty()) fmt::print("--out DIR writes a page, CSV and JSON.\n");
  return {};
}

Result<int> run_sim(const Arguments& arguments) {
  auto input = as_input(read_sim_input(arguments));
  if (!input) return failure_of(input);
  print_warnings(input->warnings);
  const auto memory = sim::check_memory(input->scenario);
  if (!memory) return sim::refusal(input->file.name, memory.error());
  if (arguments.flag("--check")) {
    fmt::print("{} is valid: {}.\nIt needs {}.\n", input->file.name, sim::describe(input->scenario), *memory);
    return 0;
  }
  const std::filesystem::path out = arguments.get("--out").value_or("");
  if (const auto ready = sim::prepare_outputs(*input, out); !ready) return failure_of(ready);
  const hosted::RunOptions options{installation_root(), out.empty() ? out : out / "programs",
                                   sim::is_interrupted};
  if (const auto ready = hosted::enable_programs(input->scenario, options); !ready) return failure_of(ready);
  sim::CaptureFile capture;
  if (const auto attached = capture.attach(*input, arguments.get("--pcap"), arguments.get("--pcap-link"));
      !attached) {
    return failure_of(attached);
  }

  sim::catch_interruptions();
  const auto results = sim::ProgressBar("sim", 1).simulate(input->scenario);
  if (!results) return sim::refusal(input->file.name, results.error());
  if (out.empty()) fmt::print("{}", sim::program_outputs(*results));
  print_warnings(sim::run_warnings(*results));
  fmt::print("{}: {}\n{}", input->title, sim::describe(input->scenario), sim::summary_text(*results));
  return write_sim_outputs(*input, *results, out).and_then([&] { return capture.commit(); }).map([&] {
    return sim::has_failures(sim::summarize(*results)) ? kSimulatedFailureStatus : 0;
  });
}

}  // namespace

Command sim_command() {
  return {
      .name = "sim",
      .summary = "Simulate a TOML scenario or the config.txt of an ns-3 fork",
      .options = {scenario_option(),
                  {"--out", "DIR", "Write a page, CSV and JSON into this folder"},
                  {"--set", "KEY=VALUE",
                   "Override a key, such as congestion.algorithm=hpcc; may be repeated"},
                  {"--pcap", "FILE", "Capture the packets of one link"},
                  {"--pcap-link", "A-B",
                   "The nodes of that link; by default the first traced link, or the first"},
                  {"--check", "", "Only read and check the input, and estimate its memory"}},
      .run = run_sim,
      .details =
          "The examples are incast, websearch, all-reduce, link-failure, rpc, balancing and\n"
          "training-step. Their files are in share/verbena/scenarios, beside the folder of this program."};
}

}  // namespace verbena::tools
