#include "sim/experiments/reproduce.hpp"

#include <map>

#include "core/base/bad_input.hpp"
#include "sim/experiments/sweep_report.hpp"
#include "sim/experiments/workers.hpp"
#include "sim/report/figure_files.hpp"
#include "sim/report/json.hpp"
#include "sim/report/progress_bar.hpp"
#include "sim/report/summary.hpp"

namespace verbena::sim {
namespace {

struct ScenarioRuns {
  Grid grid;
  Runs runs;
};
using ExperimentRuns = std::map<std::string, ScenarioRuns, std::less<>>;

Result<ScenarioRuns> plan_runs(const std::filesystem::path& path, bool quick) {
  const FileReader read = remembering(read_from_disk);
  const auto grid = read(path).and_then([&](const std::string& contents) {
    return make_grid({path, contents}, {.quick = quick});
  });
  if (!grid) return failure_of(grid);
  ScenarioRuns planned{*grid};
  for (size_t index = 0; index < grid->size(); ++index) {
    auto input = grid->input(index, read);
    if (!input) return failure_of(input);
    planned.runs.all.push_back({grid->point(index), std::move(input->scenario)});
  }
  return planned;
}

Result<> run_all(ExperimentRuns& scenarios, const std::string& label, size_t jobs) {
  std::vector<std::pair<const Grid*, Run*>> runs;
  for (auto& [name, scenario] : scenarios) {
    for (Run& run : scenario.runs.all) runs.emplace_back(&scenario.grid, &run);
  }
  ProgressBar progress(label, runs.size());
  return in_parallel(runs.size(), jobs, [&](size_t index) -> Result<> {
    const auto [grid, run] = runs[index];
    auto results = progress.simulate(run->scenario);
    if (!results) return refusal(at_point(grid->file.name, run->point), results.error());
    run->results = std::move(*results);
    run->summary = summarize(run->results);
    return {};
  });
}

std::vector<PointResult> point_results(const Runs& runs) {
  std::vector<PointResult> points;
  points.reserve(runs.all.size());
  for (const Run& run : runs.all)
    points.push_back({run.scenario.seed, run.summary, run_warnings(run.results)});
  return points;
}

Report experiment_report(const Experiment& experiment, const Findings& findings,
                         const ExperimentRuns& scenarios, bool quick) {
  Report report{.title = experiment.title,
                .notes = {experiment.paper},
                .charts = findings.charts,
                .tables = findings.tables};
  std::ranges::copy(findings.notes, std::back_inserter(report.notes));
  finish_charts(report.charts);
  if (quick)
    report.warnings.emplace_back("With --quick, runs are fewer and shorter, so the figures are rough.");
  for (const Figure& figure : findings.figures) {
    if (!std::isfinite(figure.value)) {
      report.warnings.push_back(figure.id +
                                " was not computed: a run that it needs is missing, or gave no result.");
    }
  }
  report.lead_tables = {figure_table(findings.figures)};
  for (const auto& [name, scenario] : scenarios) {
    const Grid& grid = scenario.grid;
    const std::string file = fmt::format("{}/{}.toml", experiment.name, name);
    for (const Run& run : scenario.runs.all) report.has_failures |= has_failures(run.summary);
    report.origins.push_back({file, grid.file.contents, assignments(grid.common)});
    for (const std::string& warning : grid_warnings(grid, point_results(scenario.runs))) {
      report.warnings.push_back(fmt::format("{}: {}", file, warning));
    }
  }
  return report;
}

}  // namespace

Result<Report> reproduce(const Experiment& experiment, const ReproduceOptions& options) {
  ExperimentRuns scenarios;
  for (const std::string& name : experiment.scenarios) {
    auto planned = plan_runs(options.scenarios / experiment.name / (name + ".toml"), options.quick);
    if (!planned) return bad_input(planned.error());
    scenarios[name] = std::move(*planned);
  }
  const auto ran = prepare_figures(options.out).and_then([&] {
    return run_all(scenarios, experiment.name, options.jobs);
  });
  if (!ran) return failure_of(ran);

  const Findings findings = experiment.analyse(
      [&](std::string_view name) -> const Runs& { return scenarios.at(std::string(name)).runs; });
  Report report = experiment_report(experiment, findings, scenarios, options.quick);
  std::vector<Metric> figures;
  for (const Figure& figure : findings.figures) {
    if (std::isfinite(figure.value)) figures.push_back({figure.id, figure.value});
  }

  FileSet files;
  const auto write = [&](const std::string& ending, const std::string& contents) {
    files.add(options.out / (experiment.name + ending), contents);
  };
  for (const Chart& chart : findings.charts) {
    if (!chart.series.empty()) write("-" + chart.id + ".csv", to_csv(to_table(chart)));
  }
  for (const auto& [name, scenario] : scenarios) {
    write("-runs-" + name + ".csv",
          to_csv(with_marks(grid_table(scenario.grid, point_results(scenario.runs)))));
  }
  write(".html", to_page(report));
  write(".json", experiment_json(experiment.name, options.quick, figures, report));
  return commit_with_figures(files, report.charts, options.out, experiment.name + "-").map([&] {
    return std::move(report);
  });
}

}  // namespace verbena::sim
