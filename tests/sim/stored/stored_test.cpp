#include <gtest/gtest.h>

#include <filesystem>

#include "sim/experiments/sweep_report.hpp"
#include "sim/report/summary.hpp"

namespace verbena::sim {
namespace {

namespace fs = std::filesystem;

Text text_of(const fs::path& path) { return {path, read_from_disk(path).value()}; }

TEST(Stored, EveryPointOfEveryScenarioOpens) {
  size_t scenarios = 0;
  for (const auto& entry : fs::recursive_directory_iterator("format-1")) {
    if (entry.path().extension() != ".toml") continue;
    ++scenarios;
    for (const bool quick : {false, true}) {
      const Grid grid = make_grid(text_of(entry.path()), {.quick = quick}).value();
      for (size_t index = 0; index < grid.size(); ++index) {
        const auto input = grid.input(index, read_from_disk);
        ASSERT_TRUE(input) << input.error().message;
        EXPECT_EQ(input->warnings, Warnings());
      }
    }
  }
  EXPECT_GT(scenarios, 20);
}

TEST(Stored, TheRunsOfASweepGiveItsTableAgain) {
  const std::string csv = text_of("format-1/sweep/sweep.csv").contents;
  std::vector<PointResult> points;
  std::string expected;
  for (const std::string_view line : split(csv, "\n")) {
    const std::string_view run = line.substr(line.rfind(',') + 1);
    expected += std::string(line.substr(0, line.rfind(','))) + "\n";
    if (run != "run")
      points.push_back(
          parse_run_json(text_of(fs::path("format-1/sweep") / run / "summary.json").contents).value());
  }
  const Report report = sweep_report("", make_grid(text_of("format-1/every-key.toml"), {}).value(), points);
  EXPECT_EQ(to_csv(report.tables.front()), expected);
  EXPECT_FALSE(report.charts.empty());
}

}  // namespace
}  // namespace verbena::sim
