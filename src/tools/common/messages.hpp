#pragma once

#include <cstdio>
#include <string>
#include <vector>

#include "tools/common/exit_status.hpp"

// What the commands say on standard error.
namespace verbena::tools {

inline void print_error(const std::string& message) {
  std::fprintf(stderr, "verbena: %s\n", message.c_str());
}

inline void print_warnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) print_error("warning: " + warning);
}

/// Prints the error and gives `status`.
inline int failed_with(int status, const Error& error) {
  print_error(error.message);
  return status;
}

}  // namespace verbena::tools
