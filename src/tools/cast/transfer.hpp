#pragma once

#include <chrono>
#include <string>
#include <verbena/groups.hpp>

#include "core/base/result.hpp"

// The two ends of `verbena cast`. The group's own failures come as a verbena::Exception.
namespace verbena::tools::cast {

struct Transfer {
  std::string path;
  GroupOptions group;
  Timeout wait = kForever;                     ///< For the other ends to join.
  Timeout timeout = std::chrono::seconds(60);  ///< For the next step, once it has begun.
  bool quiet = false;
};

/// With `keep_going` the others still get the file when a member fails, and the result is a failure all the
/// same.
Result<> send_file(const Transfer& transfer, size_t members, bool keep_going);
Result<> receive_file(const Transfer& transfer);

}  // namespace verbena::tools::cast
