#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sim/input/ns3/outputs.hpp"
#include "sim/model/scenario.hpp"

// What sets the forks of the HPCC ns-3 simulator apart. The readers ask this table, and know no fork by name.
namespace verbena::sim {

struct Dialect {
  /// A key that names an output.
  struct Output {
    std::string key;
    ForkOutput::Kind kind;
    std::string default_path;  ///< Empty: it is written only if the key is given.
  };

  std::string name;
  /// Keys that only this fork has. A config with one of them is in this dialect.
  std::vector<std::string> own_keys;
  /// The columns of a topology's first line, if they are this fork's own. They give the dialect of a config
  /// that has no such key. "gpu" is a word, and the others are numbers.
  std::vector<std::string> topology_header;
  /// The columns of a flow, if they are this fork's own.
  std::vector<std::string> flow_columns;
  std::vector<Output> outputs;
  /// Lays the fork's defaults over HPCC's.
  void (*set_defaults)(Scenario&) = nullptr;
  Duration monitor_unit{1};                        ///< Of QLEN_MON_START and QLEN_MON_END.
  std::vector<uint64_t> modes_without_control{0};  ///< Of CC_MODE.
  bool always_global_round_trip = false;           ///< It overrides GLOBAL_T.
  /// If not empty: where it finds what a config lacks, or names in vain.
  std::string other_inputs;
  std::string caveat;   ///< A warning for each of its configs.
  std::string refusal;  ///< If not empty: why its configs cannot run.
};

/// HPCC's own comes first.
std::span<const Dialect> dialects();

}  // namespace verbena::sim
