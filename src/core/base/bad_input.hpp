#pragma once

#include "core/base/result.hpp"

// A failure is either the fault of what the user gave (an option, a file, a path to write to), or of the job
// itself. The commands give the two different exit statuses.
namespace verbena {

/// An Error's code. No errno is negative.
inline constexpr int kBadInput = -1;

inline Failure bad_input(const Error& error) { return Failure(Error{error.message, kBadInput}); }
inline Failure bad_input(const Failure& failure) { return bad_input(failure.value()); }

/// Passes on a value as it is, and a failure as bad input.
template <typename T>
Result<T> as_input(Result<T> result) {
  if (!result) result.error().code = kBadInput;
  return result;
}

}  // namespace verbena
