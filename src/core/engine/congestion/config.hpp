#pragma once

#include <string>

#include "core/engine/congestion/algorithm.hpp"

namespace verbena::engine::congestion {

/// The choice of a control, and the settings of all of them. The defaults suit 100 Gb/s links.
struct Config {
  Config();

  std::string algorithm = "dcqcn";

  // For the controls that set a rate.
  Rate min_rate = mbps(1000);
  bool pace = true;          ///< Whether packets are spaced at the rate. If not, only the window holds them.
  bool scale_window = true;  ///< Whether the window shrinks in proportion to the rate.

  /// The one that `algorithm` names. There must be one.
  const Algorithm& control() const;
  /// The keys of one of algorithms(), which point into this object.
  std::vector<Key> keys(const Algorithm& of);
  /// The setting at a path such as "dcqcn.gain". It must exist, with this type.
  template <typename T>
  T& value(std::string_view path) {
    return *std::get<Bounded<T>>(find_key(path).target).value;
  }

  /// Null if the connection needs no control. This object must outlive the controller.
  std::unique_ptr<Controller> make_controller(const Context& context) const;

 private:
  Key find_key(std::string_view path);

  std::vector<std::any> settings_;  ///< In the order of algorithms().
};

/// Null if there is none of that name.
const Algorithm* find_algorithm(std::string_view name);

}  // namespace verbena::engine::congestion
