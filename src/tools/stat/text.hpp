#pragma once

#include "cli/stat/sampler.hpp"

namespace verbena::cli {

/// Prints one process of a sample, for people.
void print_process(const StatJson& process);

}  // namespace verbena::cli
