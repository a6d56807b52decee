#pragma once

#include <optional>
#include <string>

#include "core/base/time.hpp"

namespace verbena::tools::cast {

/// Shows progress on standard error: one line that changes on a terminal, and otherwise one every second.
class Meter {
 public:
  explicit Meter(bool quiet);
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;
  ~Meter() { clear(); }

  /// A line that stays.
  void note(const std::string& line);
  /// The transfer begins now.
  void start();
  void advance(uint64_t bytes, std::optional<uint64_t> total);
  /// The bytes, the time and the rate so far.
  std::string summary() const;
  void clear();

 private:
  bool quiet_;
  bool on_terminal_;
  bool line_is_open_ = false;
  uint64_t bytes_ = 0;
  Time started_{};
  Time shown_at_{};
};

}  // namespace verbena::tools::cast
