#pragma once

#include <string>

#include "base/result.hpp"

namespace verbena::cli {

/// The file that execvp() would run. An error says what to do about it.
Result<std::string> find_program(const std::string& name);

}  // namespace verbena::cli
