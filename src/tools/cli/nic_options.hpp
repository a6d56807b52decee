#pragma once

#include <vector>

#include "nic/runtime/options.hpp"
#include "tools/cli/command.hpp"

// The options that `run` and `switch` share.
namespace verbena::tools {

std::vector<Option> nic_options();

/// Checks each option that was given and puts it in this process's environment, where the runtime looks.
/// Gives the result, with what the environment already held.
Result<nic::runtime::Options> apply_nic_options(const Arguments& arguments);

/// Each process adds to a capture and to the counters, so that a job can share them. Call this when the
/// command is about to start, so that a mistake does not cost the old ones.
void discard_old_files(const Arguments& arguments, const nic::runtime::Options& options);

}  // namespace verbena::tools
