#pragma once

#include <fmt/core.h>

#include <string>
#include <tl/expected.hpp>

namespace verbena {

/// Why something failed, in one line for a person. `code` is an errno where a caller needs one.
struct Error {
  std::string message;
  int code = 0;
};

template <typename T = void>
using Result = tl::expected<T, Error>;
using Failure = tl::unexpected<Error>;

[[gnu::noinline]] Failure make_failure(int code, fmt::string_view format, fmt::format_args arguments);

template <typename... Args>
[[gnu::cold]] Failure fail(fmt::format_string<Args...> format, Args&&... arguments) {
  return make_failure(0, format, fmt::make_format_args(arguments...));
}

/// A failure with an errno.
template <typename... Args>
[[gnu::cold, gnu::noinline]] Failure refuse(int code, fmt::format_string<Args...> format,
                                            Args&&... arguments) {
  return make_failure(code, format, fmt::make_format_args(arguments...));
}

/// Passes on the error of a failed result, whatever its value's type.
template <typename T>
Failure failure_of(const Result<T>& result) {
  return Failure(result.error());
}

}  // namespace verbena
