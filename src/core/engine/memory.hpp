#pragma once

#include <cstdint>
#include <optional>

namespace verbena::engine {

/// A protection domain. The driver numbers them; the engine only compares.
enum class Domain : uint32_t {};

struct RegionSpec {
  Domain domain{};
  uint32_t access = 0;
  uint64_t address = 0;  ///< Of the first byte, as work requests and packets name it.
  uint64_t length = 0;
  /// Where the first byte is in this process. Nothing: a simulated region, with a length and no bytes.
  std::optional<uintptr_t> location;
};

}  // namespace verbena::engine
