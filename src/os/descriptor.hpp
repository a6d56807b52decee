#pragma once

#include <string_view>
#include <utility>

#include "core/base/result.hpp"

namespace verbena::os {

/// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Descriptor() { reset(); }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  int release() { return std::exchange(number_, -1); }
  /// Leaves errno alone, and bypasses any hook on close().
  void reset(int number = -1);

 private:
  int number_ = -1;
};

/// "cannot <action>: <what errno says>", with errno as its code.
Failure system_failure(std::string_view action);

/// Takes what a system call returned: a new descriptor, or -1 with errno set. One of 0 to 2 moves higher,
/// since a program that has closed a standard stream may still write to it, or open it again.
Result<Descriptor> adopt(int number, std::string_view action);

/// Whether a new descriptor, being the lowest that was free, lies in the last quarter of those allowed.
bool is_among_last(const Descriptor& descriptor);

/// Writes everything, across interruptions and short writes. False, with errno set, if it cannot. It raises
/// no signal.
bool write_all(int descriptor, std::string_view bytes);

/// Reads to the end of a file or stream. Like write_all(), these two are no cancellation points.
Result<std::string> read_all(int descriptor);
Result<std::string> read_file(const std::string& path);
Result<> write_file(const std::string& path, std::string_view bytes);

}  // namespace verbena::os
