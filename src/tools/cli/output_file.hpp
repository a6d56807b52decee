#pragma once

#include <string>

#include "core/base/result.hpp"

namespace verbena::tools {

/// For a file that is written much later, so that a wrong path does not cost a whole run. It touches nothing.
/// Gives an absolute path, because a program may change its folder.
Result<std::string> checked_output_path(const std::string& text);

}  // namespace verbena::tools
