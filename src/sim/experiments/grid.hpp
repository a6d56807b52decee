#pragma once

#include <string>
#include <vector>

#include "sim/input/input.hpp"

namespace verbena::sim {

inline constexpr size_t kMaxGridPoints = 100'000;

/// A key, and the values that it takes in turn.
struct Dimension {
  std::string key;
  std::vector<std::string> values;
  std::string where;
};

/// The value is a TOML list, or values between commas, in which "1..5" stands for whole numbers.
Result<Dimension> parse_dimension(const Setting& setting);

struct GridOptions {
  std::vector<Setting> settings;      ///< For every point. One on a key of [sweep] holds that key still.
  std::vector<Dimension> dimensions;  ///< Replace or join those of [sweep].
  bool quick = false;                 ///< Lay [quick] over the scenario first.
};

/// Every combination of the dimensions' values. The last dimension changes fastest.
struct Grid {
  Text file;
  std::vector<Setting> common;
  std::vector<Dimension> dimensions;

  size_t size() const;
  /// One setting for each dimension.
  std::vector<Setting> point(size_t index) const;
  /// A fault names the point.
  Result<Input> input(size_t index, const FileReader& read) const;
};

Result<Grid> make_grid(const Text& file, const GridOptions& options);

/// "message (at key=value ...)"
std::string at_point(const std::string& message, const std::vector<Setting>& point);
/// The number that a value stands for: a share, bytes, nanoseconds or bits a second. Else not a number.
double magnitude(std::string_view value);

/// Reads each file once, so that all points see the same contents. Threads may share it.
FileReader remembering(FileReader read);

}  // namespace verbena::sim
