#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "link/config.hpp"

namespace verbena::cli::doctor {

enum class Verdict : uint8_t {
  kFine,
  kWarning,  ///< Slower, or fewer features.
  kProblem,  ///< Something will not work.
};

struct Finding {
  std::string subject;
  Verdict verdict;
  std::string text;
  std::string cure;
};

std::vector<Finding> check_machine(const link::Config& config);

/// Whether the loader will preload our library into the program. It reads the file, and runs nothing.
Finding check_program(const std::string& name);

}  // namespace verbena::cli::doctor
