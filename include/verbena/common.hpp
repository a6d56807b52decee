#pragma once

#include <chrono>
#include <stdexcept>
#include <string>
#include <system_error>

#define VERBENA_API __attribute__((visibility("default")))

namespace verbena {

/// How long a call may wait. Zero polls.
using Timeout = std::chrono::nanoseconds;
inline constexpr Timeout kForever = Timeout::max();

/// What the library throws. what() is one line for a person, and code() compares with std::errc.
class VERBENA_API Exception : public std::runtime_error {
 public:
  Exception(const std::string& message, std::error_code code);
  const std::error_code& code() const noexcept { return code_; }

 private:
  std::error_code code_;
};

}  // namespace verbena
