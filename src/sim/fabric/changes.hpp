#pragma once

#include <vector>
#include "sim/model/scenario.hpp"

namespace verbena::sim {

/// Something that happens to the fabric at a set time.
struct Change {
  enum class Kind : uint8_t {
    kLink,   ///< The links between `a` and `b` fail.
    kRoute,  ///< The routes notice that.
    kStorm,  ///< Host `a` pauses its neighbours.
  };

  Duration time{0};
  Kind kind = Kind::kLink;
  bool begins = true;  ///< Or it ends.
  NodeId a = 0;
  NodeId b = 0;
};

/// Those of one time are in the order in which they happen.
inline std::vector<Change> changes_of(const Scenario& scenario) {
  std::vector<Change> changes;
  for (const LinkFailure& failure : scenario.failures) {
    const auto add = [&](Duration time, bool begins) {
      changes.push_back({time, Change::Kind::kLink, begins, failure.a, failure.b});
      changes.push_back(
          {time + scenario.routing.failure_delay, Change::Kind::kRoute, begins, failure.a, failure.b});
    };
    add(failure.time, true);
    if (failure.repair_time) add(*failure.repair_time, false);
  }
  // Switches without PFC take no notice of pauses.
  if (!scenario.switches.pfc) return changes;
  for (const PauseStorm& storm : scenario.pause_storms) {
    changes.push_back({storm.time, Change::Kind::kStorm, true, storm.host});
    if (storm.end_time) changes.push_back({*storm.end_time, Change::Kind::kStorm, false, storm.host});
  }
  return changes;
}

}  // namespace verbena::sim
