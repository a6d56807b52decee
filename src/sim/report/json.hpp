#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sim/input/input.hpp"
#include "sim/report/flow_statistics.hpp"
#include "sim/report/report.hpp"

// Every JSON file that we write or read. Each has "format" and "version".
namespace verbena::sim {

inline constexpr uint64_t kResultsFormat = 1;

/// What a sweep keeps of one run.
struct PointResult {
  uint64_t seed = 0;
  std::vector<Metric> summary;
  std::vector<std::string> warnings;
  FlowProfile profile;
};

std::string run_json(const Input& input, const Results& results);
/// Nothing if the text is not what run_json() writes.
std::optional<PointResult> parse_run_json(const std::string& text);

std::string sweep_json(const Origin& origin, const Table& table, bool partial);
std::string experiment_json(const std::string& name, bool quick, const std::vector<Metric>& figures,
                            const Report& report);

}  // namespace verbena::sim
