#include "sim/experiments/sweep.hpp"

#include "core/base/bad_input.hpp"
#include "sim/experiments/sweep_report.hpp"
#include "sim/report/files.hpp"
#include "sim/report/fork_files.hpp"
#include "sim/report/progress_bar.hpp"
#include "sim/report/run_files.hpp"
#include "sim/report/summary.hpp"

namespace verbena::sim {
namespace {

constexpr const char* kMergedFiles[] = {"sweep.csv", "sweep.json", "report.html"};

/// Names a run by all that its result depends on, so a grid may grow or change its order between sweeps.
std::string run_name(const Input& input, const std::string& build) {
  constexpr size_t kDigits = 16;
  std::string identity = build + checksum_of(input.file.contents);
  for (const SourceFile& source : input.sources) identity += source.checksum;
  for (const std::string& setting : assignments(input.settings)) identity += checksum_of(setting);
  return checksum_of(identity).substr(0, kDigits);
}

class Sweeper {
 public:
  Sweeper(const Grid& grid, const SweepOptions& options)
      : grid_(grid), options_(options), names_(grid.size()) {}

  Result<SweepOutcome> run() {
    if (auto checked = check_points().and_then([&] { return check_outputs(); }); !checked)
      return failure_of(checked);
    SweepOutcome outcome;
    std::vector<size_t> pending;
    for (size_t index = 0; index < grid_.size(); ++index) {
      if (rank_of(index) != options_.rank.index) continue;
      if (is_done(index))
        ++outcome.resumed;
      else
        pending.push_back(index);
    }
    outcome.run = pending.size();
    return run_points(pending).and_then([&] { return merge(outcome); }).map([&] { return outcome; });
  }

 private:
  /// Each round of ranks starts one further on, so that no rank gets only the slowest value of a dimension.
  size_t rank_of(size_t index) const { return (index + index / options_.rank.count) % options_.rank.count; }
  std::filesystem::path folder(size_t index) const { return options_.out / "runs" / names_[index]; }

  Result<> check_points() {
    return in_parallel(grid_.size(), options_.jobs, [&](size_t index) {
      return as_input(grid_.input(index, read_)).map([&](Input input) {
        names_[index] = run_name(input, options_.build);
        if (index == 0) first_ = std::move(input);
      });
    });
  }

  Result<> check_outputs() const {
    OutputPlan plan;
    plan.protect(first_);
    Result<> result =
        prepare_folder(options_.out).and_then([&] { return prepare_folder(options_.out / "runs"); });
    for (const char* name : kMergedFiles)
      result = result.and_then([&] { return plan.add(options_.out / name); });
    return result;
  }

  std::optional<PointResult> stored(size_t index) const {
    return parse_run_json(read_from_disk(folder(index) / "summary.json").value_or(""));
  }

  bool is_done(size_t index) const {
    std::error_code error;
    return stored(index) &&
           (!options_.details || std::filesystem::exists(folder(index) / "report.html", error));
  }

  Result<> run_points(const std::vector<size_t>& pending) {
    ProgressBar progress("sweep", pending.size(), options_.rank.index == 0);
    return in_parallel(pending.size(), options_.jobs, [&](size_t turn) -> Result<> {
      const size_t index = pending[turn];
      auto input = grid_.input(index, read_);
      if (!input) return failure_of(input);
      const auto results = progress.simulate(input->scenario);
      if (!results) return refusal(at_point(grid_.file.name, grid_.point(index)), results.error());
      return prepare_folder(folder(index)).and_then([&] { return store(*input, *results, folder(index)); });
    });
  }

  Result<> store(Input& input, const Results& results, const std::filesystem::path& place) const {
    if (!options_.details) {
      FileSet files;
      files.add(place / "summary.json", run_json(input, results));
      return files.commit();
    }
    for (ForkOutput& output : input.fork_outputs) output.path = place / usual_name(output.kind);
    return write_fork_outputs(input, results).and_then([&] {
      return write_run_folder(input, results, place);
    });
  }

  Result<> merge(SweepOutcome& outcome) const {
    std::vector<PointResult> points;
    for (size_t index = 0; index < grid_.size(); ++index) {
      auto point = stored(index);
      const bool own = rank_of(index) == options_.rank.index;
      if (!point && own) return fail("cannot read back {}/summary.json", folder(index).string());
      if (point && own && has_failures(point->summary)) outcome.has_failures = true;
      if (point) points.push_back(std::move(*point));
    }
    if (points.size() < grid_.size()) return {};
    Report& report = outcome.merged.emplace(sweep_report(first_.title, grid_, points));
    outcome.has_failures = report.has_failures;
    Table& table = report.tables.front();
    table.columns.emplace_back("run");
    for (size_t index = 0; index < grid_.size(); ++index)
      table.rows[index].emplace_back("runs/" + names_[index]);
    FileSet files;
    files.add(options_.out / kMergedFiles[0], to_csv(table));
    files.add(options_.out / kMergedFiles[1], sweep_json(report.origins.front(), table));
    files.add(options_.out / kMergedFiles[2], to_page(report));
    return files.commit();
  }

  const Grid& grid_;
  const SweepOptions& options_;
  const FileReader read_ = remembering(read_from_disk);
  std::vector<std::string> names_;
  Input first_;
};

}  // namespace

Result<SweepOutcome> sweep(const Grid& grid, const SweepOptions& options) {
  return Sweeper(grid, options).run();
}

}  // namespace verbena::sim
