#pragma once

#include <string>
#include <string_view>

#include "core/base/result.hpp"
#include "core/base/units.hpp"

namespace verbena::sim {

/// Runs checks one after another, and keeps the first that fails.
class Checks {
 public:
  template <typename T>
  void range(std::string_view what, T value, std::type_identity_t<T> least, std::type_identity_t<T> most) {
    if (value >= least && value <= most) return;
    add(fail("{} must be from {} to {}, not {}", what, show(least), show(most), show(value)));
  }

  void require(bool holds, std::string_view complaint) {
    if (!holds) add(fail("{}", complaint));
  }

  void add(const Result<>& result) {
    if (result_ && !result) result_ = result;
  }

  const Result<>& result() const { return result_; }

 private:
  static std::string show(Duration value) { return format_duration(value); }
  static std::string show(Rate value) { return format_rate(value); }
  template <typename Number>
  static std::string show(Number value) {
    return fmt::format("{}", value);
  }

  Result<> result_;
};

}  // namespace verbena::sim
