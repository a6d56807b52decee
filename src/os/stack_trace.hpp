#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace verbena::os {

/// The calls by which a thread came to this library.
class StackTrace {
 public:
  /// Allocates nothing.
  static StackTrace capture();

  /// A line for each of the program's frames. Where binutils' addr2line is installed, it names the functions
  /// and their source lines. Empty on a thread of the library's own.
  std::string describe() const;

 private:
  std::array<uintptr_t, 24> calls_{};
  uint32_t depth_ = 0;
};

}  // namespace verbena::os
