#include "sim/experiments/sweep.hpp"

#include <algorithm>
#include <atomic>

#include "core/base/bad_input.hpp"
#include "sim/experiments/sweep_report.hpp"
#include "sim/report/figure_files.hpp"
#include "sim/report/fork_files.hpp"
#include "sim/report/interruption.hpp"
#include "sim/report/progress_bar.hpp"
#include "sim/report/run_files.hpp"
#include "sim/report/summary.hpp"

namespace verbena::sim {
namespace {

constexpr const char* kMergedFiles[] = {"sweep.csv", "sweep.json", "report.html", "means.csv"};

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
    const auto first = static_cast<ptrdiff_t>(options_.rank.start * static_cast<double>(pending.size()));
    std::rotate(pending.begin(), pending.begin() + first, pending.end());
    catch_interruptions();
    if (auto ran = run_points(pending); !ran) return failure_of(ran);
    outcome.run = stored_runs_;
    outcome.resumed += found_done_;
    return merge(outcome).map([&] { return outcome; });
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
        prepare_figures(options_.out).and_then([&] { return prepare_folder(options_.out / "runs"); });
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
      if (is_interrupted()) return {};
      if (is_done(index)) {
        ++found_done_;
        return {};
      }
      auto input = grid_.input(index, read_);
      if (!input) return failure_of(input);
      if (options_.enable_programs) {
        const auto ready = options_.enable_programs(
            input->scenario, options_.details ? folder(index) / "programs" : std::filesystem::path());
        if (!ready) return failure_of(ready);
      }
      const auto results = progress.simulate(input->scenario);
      if (!results) return refusal(at_point(grid_.file.name, grid_.point(index)), results.error());
      if (results->partial) return {};
      ++stored_runs_;
      return (options_.details ? prepare_figures : prepare_folder)(folder(index)).and_then([&] {
        return store(*input, *results, folder(index));
      });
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
    std::vector<PointResult> points(grid_.size());
    std::vector<std::string> folders;
    for (size_t index = 0; index < grid_.size(); ++index) {
      auto point = stored(index);
      const bool own = rank_of(index) == options_.rank.index;
      if (!point && own && !is_interrupted())
        return fail("cannot read back {}/summary.json", folder(index).string());
      if (!point) continue;
      outcome.has_failures |= own && has_failures(point->summary);
      points[index] = std::move(*point);
      folders.push_back("runs/" + names_[index]);
    }
    const bool partial = folders.size() < grid_.size();
    if (folders.empty() || (partial && !is_interrupted())) return {};
    const Report& report = outcome.merged.emplace(sweep_report(first_.title, grid_, points));
    outcome.has_failures = report.has_failures;
    Table runs = report.tables.front();
    runs.columns.emplace_back("run");
    for (size_t row = 0; row < folders.size(); ++row) runs.rows[row].emplace_back(folders[row]);
    runs = with_marks(std::move(runs));
    FileSet files;
    files.add(options_.out / kMergedFiles[0], to_csv(runs));
    files.add(options_.out / kMergedFiles[1], sweep_json(report.origins.front(), runs, partial));
    files.add(options_.out / kMergedFiles[2], to_page(report));
    files.add(options_.out / kMergedFiles[3], to_csv(with_marks(report.tables.back())));
    return commit_with_figures(files, report.charts, options_.out);
  }

  const Grid& grid_;
  const SweepOptions& options_;
  const FileReader read_ = remembering(read_from_disk);
  std::vector<std::string> names_;
  Input first_;
  std::atomic<size_t> stored_runs_ = 0;
  std::atomic<size_t> found_done_ = 0;  ///< By another process, since this one began.
};

}  // namespace

Result<SweepOutcome> sweep(const Grid& grid, const SweepOptions& options) {
  return Sweeper(grid, options).run();
}

}  // namespace verbena::sim
