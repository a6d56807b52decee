#pragma once

#include <string>

#include "core/base/result.hpp"

namespace verbena::tools {

/// The file that execvp() would run. An error says what to do about it.
Result<std::string> find_program(const std::string& name);

}  // namespace verbena::tools
