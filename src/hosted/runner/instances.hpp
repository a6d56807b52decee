#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "hosted/exchange/exchange.hpp"
#include "sim/model/results.hpp"
#include "sim/model/scenario.hpp"

namespace verbena::hosted {

/// One program on one host, with all the processes that it starts.
struct Instance {
  const sim::Program* program = nullptr;
  sim::ProgramResult result;
  std::filesystem::path output;
};

/// In the order of the scenario. Their files will be in `outputs`.
std::vector<Instance> list_instances(const sim::Scenario& scenario, const std::filesystem::path& outputs);

/// Makes it, and removes the files of an earlier run's programs. An empty path is left alone.
Result<> prepare_output_folder(const std::filesystem::path& outputs);

/// "program 2 (ib_write_bw) on host15"
std::string describe(const Instance& instance, const ProcessEntry& process);
/// Ends a sentence about a process that makes no progress.
std::string_view describe(Wait wait);
/// Records the end of the first process, whose status is a shell's. Returns a sentence if it failed.
std::optional<std::string> record_end(Instance& instance, const ProcessEntry& process, int status);
/// The end of the instance's file.
std::string last_output(const Instance& instance);

}  // namespace verbena::hosted
