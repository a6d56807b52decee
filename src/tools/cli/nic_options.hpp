#pragma once

#include <vector>

#include "nic/runtime/options.hpp"
#include "tools/cli/command.hpp"

// The options that `run` and `switch` share.
namespace verbena::tools {

std::vector<Option> nic_options();

/// Checks each option that was given and puts it in this process's environment, where the runtime looks.
/// Gives the result, with what the environment already held, and with this process's id for "%p".
Result<nic::runtime::Options> apply_nic_options(const Arguments& arguments);

/// Each process appends to a capture, so that children can share it. Call this when the command is about to
/// start, so that a mistake does not cost the old one.
void discard_old_capture(const Arguments& arguments, const nic::runtime::Options& options);

}  // namespace verbena::tools
