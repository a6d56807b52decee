#pragma once

#include <cstdint>
#include <string>

namespace verbena::sim {

/// A file that the config of an ns-3 fork asks for. docs/guides/other-simulators.md has the formats.
struct ForkOutput {
  enum class Kind : uint8_t {
    kCompletions,
    kCompletionsByNode,
    kCompletionTable,
    kPauses,
    kPauseTable,
    kQueues,
    kUplinks
  };

  Kind kind = Kind::kCompletions;
  std::string path;
  std::string where;  ///< The line that names it.
};

}  // namespace verbena::sim
