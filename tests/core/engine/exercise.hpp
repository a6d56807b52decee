#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "core/engine/config.hpp"
#include "core/engine/counters.hpp"
#include "core/wire/packet.hpp"

namespace verbena::engine {

struct ExerciseSetup {
  Recovery recovery = Recovery::kSelective;
  std::string control;  ///< Empty: none.
  bool stateless = false;
  /// A planted bug: it sees every packet and may change or drop it. The network is then free of faults.
  std::function<bool(wire::Packet&)> bug;
};

struct ExerciseResult {
  std::string violation;  ///< Empty if all held.
  Counters counters[2];
};

/// Runs random RC traffic both ways between two engines. The seed picks the settings, the requests and the
/// faults. A faulty phase checks bytes, order and exactly-once; then the network heals, and all must finish.
ExerciseResult exercise(uint64_t seed, const ExerciseSetup& setup);

}  // namespace verbena::engine
