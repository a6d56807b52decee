#pragma once

#include "core/base/bad_input.hpp"

// The exit statuses of every command; see docs/reference/exit-statuses.md.
namespace verbena::tools {

inline constexpr int kFailedStatus = 1;
inline constexpr int kUsageStatus = 2;
/// A simulation wrote its results, but flows or programs failed, or it deadlocked.
inline constexpr int kSimulatedFailureStatus = 3;

inline int status_of(const Error& error) { return error.code == kBadInput ? kUsageStatus : kFailedStatus; }

}  // namespace verbena::tools
