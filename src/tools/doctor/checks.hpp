#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "nic/link/config.hpp"

namespace verbena::tools::doctor {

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

std::vector<Finding> check_machine(const nic::link::Config& config);

/// Whether the loader will preload our library into the program. It reads the file, and runs nothing.
Finding check_program(const std::string& name);

}  // namespace verbena::tools::doctor
