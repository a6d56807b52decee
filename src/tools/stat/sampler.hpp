#pragma once

#include <map>
#include <nlohmann/json.hpp>

#include "core/base/time.hpp"

namespace verbena::tools {

using StatJson = nlohmann::json;

/// 0 if it is absent.
uint64_t count_of(const StatJson& object, const std::string& name);

/// A process that does not answer, as when it is stopped, has only "slot" and "error".
StatJson ask_process(uint8_t slot);

struct Snapshot {
  Time time;
  StatJson process;
};

/// Asks each live process for its description, and adds the rates since it last asked.
class Sampler {
 public:
  /// Takes the first look.
  Sampler();

  bool saw_any() const { return !last_.empty(); }
  /// An array of processes, as `verbena stat --json` gives it.
  StatJson sample();

 private:
  Time last_began_;
  std::map<uint8_t, Snapshot> last_;
};

}  // namespace verbena::tools
