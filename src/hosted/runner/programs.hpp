#pragma once

#include <filesystem>

#include "core/base/result.hpp"
#include "sim/model/scenario.hpp"

namespace verbena::hosted {

struct RunOptions {
  std::filesystem::path installation;  ///< The folder that holds bin/ and lib/.
  std::filesystem::path outputs;       ///< For the file of each program. Empty: only its end is kept.
  bool (*is_interrupted)() = [] { return false; };  ///< True stops the run where it is.
};

/// Whether this machine can run programs in virtual time. The error names the cause and the cure.
Result<> check_machine(const std::filesystem::path& installation);
/// Whether the addresses in programs can be the same in each run. The same.
Result<> check_fixed_addresses();

/// Lets sim::simulate() run the scenario's programs, if it has any.
Result<> enable_programs(sim::Scenario& scenario, const RunOptions& options);

}  // namespace verbena::hosted
