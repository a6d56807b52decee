#pragma once

#include <string_view>

#include "core/base/result.hpp"

// What --explain prints for the calls that the library refuses.
namespace verbena::nic::verbs {

void set_explaining(bool wanted);
bool explaining();

/// Prints "verbena: <call>: <ERRNO>: <cause>" if the user asked for that.
[[gnu::cold]] void explain(std::string_view call, const Error& error);

/// Explains, sets errno, and returns it.
[[gnu::cold]] int report(std::string_view call, const Error& error);
[[gnu::cold]] inline int report(std::string_view call, const Failure& failure) {
  return report(call, failure.value());
}

/// What a verb returns that gives 0 or an errno.
inline int status_of(std::string_view call, const Result<>& result) {
  return result ? 0 : report(call, result.error());
}

/// What a verb returns that gives 0, or -1 with errno.
inline int minus_one_on_failure(std::string_view call, const Result<>& result) {
  return status_of(call, result) == 0 ? 0 : -1;
}

/// Reports EOPNOTSUPP.
int report_unsupported(std::string_view call);

}  // namespace verbena::nic::verbs
