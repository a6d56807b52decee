#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.hpp"
#include "core/engine/config.hpp"
#include "nic/link/config.hpp"
#include "nic/runtime/cue.hpp"

namespace verbena::nic::runtime {

/// The options of `verbena run`. A program gets them through its environment.
struct Options {
  link::Config link;
  /// The runtime fills in the queue-pair numbers, the MTU and the linger time.
  engine::NicConfig nic;
  std::string counters_path;
  std::vector<Cue> cues;
  uint32_t part_id = 1;  ///< The vendor_part_id that the device reports.
};

struct OptionSpec {
  std::string_view name;      ///< "--loss"
  std::string_view variable;  ///< "VERBENA_LOSS"
  std::string_view value;     ///< What the help calls the value. Empty for a flag, whose text is "1" or "0".
  std::string_view help;
  Result<> (*parse)(std::string_view text, Options& options);
};

std::span<const OptionSpec> option_table();

/// An error names the variable. An empty variable counts as unset.
Result<Options> options_from_environment();

}  // namespace verbena::nic::runtime
