#pragma once

#include <cstdint>
#include <optional>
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

/// Our library, and the rdma-core that is installed.
std::vector<Finding> check_libraries();
/// All that concerns no one program, starting with those.
std::vector<Finding> check_machine(const nic::link::Config& config);

/// Whether the loader will preload our library into the program. It reads the file, and runs nothing.
Finding check_program(const std::string& name);
/// A library, version or symbol that the ELF program at this path, or a library beside its own, would not
/// find.
std::optional<Finding> check_linking(const std::string& program);

}  // namespace verbena::tools::doctor
