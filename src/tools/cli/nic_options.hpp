#pragma once

#include <vector>

#include "cli/command.hpp"
#include "runtime/options.hpp"

// The options that `run` and `switch` share.
namespace verbena::cli {

std::vector<Option> nic_options();

/// Checks each option that was given and puts it in this process's environment, where the runtime looks.
/// Gives the result, with what the environment already held, and with this process's id for "%p".
Result<runtime::Options> apply_nic_options(const Arguments& arguments);

/// Each process appends to a capture, so that children can share it. Call this when the command is about to
/// start, so that a mistake does not cost the old one.
void discard_old_capture(const Arguments& arguments, const runtime::Options& options);

}  // namespace verbena::cli
