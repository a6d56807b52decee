#include "sim/experiments/sweep.hpp"
#include "hosted/runner/programs.hpp"
#include "sim/report/interruption.hpp"
#include "tools/common/installation.hpp"

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "sim/experiments/workers.hpp"
#include "tools/cli/study_options.hpp"
#include "tools/common/messages.hpp"

namespace verbena::tools {
namespace {

Result<sim::Grid> read_sweep_grid(const Arguments& arguments) {
  const auto settings = read_settings(arguments, "--set");
  auto varied = read_settings(arguments, "--vary");
  if (!settings || !varied) return failure_of(settings ? varied : settings);
  if (const auto seeds = arguments.get("--seeds")) {
    const auto count = parse_count(*seeds);
    if (count == 0U) return fail("--seeds: give a count of at least 1, or a list such as 0,7");
    varied->push_back({"seed", count ? "1.." + *seeds : *seeds, "--seeds " + *seeds});
  }
  sim::GridOptions options{.settings = *settings, .quick = arguments.flag("--quick")};
  for (const sim::Setting& setting : *varied) {
    const auto dimension = sim::parse_dimension(setting);
    if (!dimension) return failure_of(dimension);
    options.dimensions.push_back(*dimension);
  }
  auto grid =
      read_scenario_file(arguments).and_then([&](const auto& file) { return sim::make_grid(file, options); });
  if (grid && grid->dimensions.empty()) {
    return fail("nothing varies: give --vary KEY=A,B or --seeds N, or add a [sweep] table to the scenario");
  }
  return grid;
}

/// The settings and the main metrics, which fit a terminal.
sim::Table brief(const sim::Table& table, size_t settings) {
  constexpr size_t kMaxRows = 40;
  const std::string_view shown[] = {"seed",   "flows_unfinished",    "slowdown_mean",  "slowdown_p99",
                                    "pauses", "requests_per_second", "latency_p99_us", "job_time_us"};
  sim::Table part;
  part.rows.resize(std::min(table.rows.size(), kMaxRows));
  for (size_t column = 0; column < table.columns.size(); ++column) {
    if (column >= settings && std::ranges::count(shown, table.columns[column]) == 0) continue;
    part.columns.push_back(table.columns[column]);
    for (size_t row = 0; row < part.rows.size(); ++row) part.rows[row].push_back(table.rows[row][column]);
  }
  return part;
}

void print_sweep(const sim::SweepOutcome& outcome, const sim::Grid& grid, const sim::SweepOptions& options) {
  const sim::Rank& rank = options.rank;
  const std::string who = rank.count > 1 ? fmt::format("Rank {} of {}: ", rank.index, rank.count) : "";
  fmt::print("{}{} run, {} already done, of {} points.\n", who, outcome.run, outcome.resumed, grid.size());
  if (!outcome.merged) {
    if (rank.count > 1) fmt::print("{}the last rank to finish merges the results.\n", who);
    return;
  }
  print_warnings(outcome.merged->warnings);
  fmt::print("{}Wrote {}, with figures, CSV and JSON beside it.\n",
             sim::to_text(brief(outcome.merged->tables.front(), grid.dimensions.size())),
             (options.out / "report.html").string());
}

Result<int> run_sweep(const Arguments& arguments) {
  const auto grid = as_input(read_sweep_grid(arguments));
  if (!grid) return failure_of(grid);
  sim::SweepOptions options{.out = *arguments.get("--out"),
                            .rank = sim::find_rank(std::getenv),
                            .details = arguments.flag("--details"),
                            .build = sim::checksum_of(sim::read_from_disk("/proc/self/exe").value_or(""))};
  // Ranks that the launcher has bound to cores have those to themselves; others share the host's.
  const size_t cores = sim::usable_cores();
  options.jobs =
      std::clamp<size_t>(std::thread::hardware_concurrency() / options.rank.on_this_host, 1, cores);
  if (const auto read = read_jobs(arguments, options.jobs); !read) return failure_of(read);
  options.enable_programs = [](sim::Scenario& scenario, const std::filesystem::path& outputs) {
    return hosted::enable_programs(scenario, {installation_root(), outputs, sim::is_interrupted});
  };
  return sim::sweep(*grid, options).map([&](const sim::SweepOutcome& outcome) {
    print_sweep(outcome, *grid, options);
    return outcome.has_failures ? kSimulatedFailureStatus : 0;
  });
}

}  // namespace

Command sweep_command() {
  return {
      .name = "sweep",
      .summary = "Simulate a grid of settings and seeds on all cores",
      .options = {scenario_option(),
                  {"--out", "DIR", "The folder for the results; what is done there is not run again", true},
                  {"--vary", "KEY=A,B,C", "A dimension of the grid; 1..8 is a range; may be repeated"},
                  {"--seeds", "N", "Run each point with seeds 1 to N, or with those of a list"},
                  {"--set", "KEY=VALUE", "Override a key at every point; may be repeated"},
                  jobs_option(),
                  {"--details", "", "Keep each run's page and CSV files too"},
                  {"--quick", "", "Apply the scenario's [quick] table"}},
      .run = run_sweep,
      .details =
          "The scenario's [sweep] table gives dimensions too. Under mpirun or srun, or in a Slurm job\n"
          "array, the same command divides the grid among the ranks, which must share DIR."};
}

}  // namespace verbena::tools
