#pragma once

#include <any>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "core/engine/congestion/controller.hpp"

// Each controls/<name>.cpp defines `Algorithm <name>_algorithm()`, and the build lists them.
namespace verbena::engine::congestion {

struct Config;

template <typename T>
struct Bounded {
  T* value;
  T least;
  T most;
};

/// One of a control's settings, under the name that scenarios give it.
struct Key {
  std::string_view name;
  std::variant<Bounded<double>, Bounded<uint32_t>, Bounded<bool>, Bounded<Duration>, Bounded<Rate>> target;
};

inline Key key(std::string_view name, double& value, double least = 0, double most = 1) {
  return {name, Bounded<double>{&value, least, most}};
}
inline Key key(std::string_view name, uint32_t& value, uint32_t least = 0, uint32_t most = UINT32_MAX) {
  return {name, Bounded<uint32_t>{&value, least, most}};
}
inline Key key(std::string_view name, bool& value) { return {name, Bounded<bool>{&value, false, true}}; }
inline Key key(std::string_view name, Duration& value, Duration least = {},
               Duration most = std::chrono::hours(24)) {
  return {name, Bounded<Duration>{&value, least, most}};
}
inline Key key(std::string_view name, Rate& value) { return {name, Bounded<Rate>{&value, {}, {UINT64_MAX}}}; }

/// What a control asks of the driver and the network.
struct Needs {
  bool telemetry = false;     ///< Switches add their records to its packets.
  uint32_t header_bytes = 0;  ///< What it adds to each packet of a simulated fabric.
  bool window = false;        ///< Unless the user says otherwise, a window of one bandwidth-delay product.
  uint64_t marking_step = 0;  ///< The same for marks on all packets above this queue, at 100 Gb/s.
};

struct Algorithm {
  std::string_view name;
  Needs needs;
  std::any defaults;  ///< Its Settings.
  std::vector<Key> (*keys)(std::any& settings);
  /// Null: this connection needs no control.
  std::unique_ptr<Controller> (*make)(const Config& config, const std::any& settings, const Context& context);
};

/// `Control::Settings` has the defaults, and keys() for their names and ranges. They outlive each Control.
template <typename Control>
Algorithm define(std::string_view name, const Needs& needs = {}) {
  using Settings = typename Control::Settings;
  return {name, needs, Settings{},
          [](std::any& settings) { return std::any_cast<Settings&>(settings).keys(); },
          [](const Config& config, const std::any& settings,
             const Context& context) -> std::unique_ptr<Controller> {
            return std::make_unique<Control>(config, std::any_cast<const Settings&>(settings), context);
          }};
}

/// In the order of their names.
std::span<const Algorithm> algorithms();

}  // namespace verbena::engine::congestion
