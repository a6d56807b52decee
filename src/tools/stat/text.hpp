#pragma once

#include "tools/stat/sampler.hpp"

namespace verbena::tools {

/// Prints one process of a sample, for people.
void print_process(const StatJson& process);

}  // namespace verbena::tools
