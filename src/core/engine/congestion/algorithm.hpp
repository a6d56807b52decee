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
  bool base_round_trip = false;  ///< In its Context, where the driver knows it.
  bool known_path = false;  ///< It cannot work without that and the line rate, which only a simulator knows.
  bool telemetry = false;   ///< Switches add their records to its packets.
  uint32_t header_bytes = 0;  ///< What it adds to each packet of a simulated fabric.
  bool window = false;        ///< Unless the user says otherwise, a window of one bandwidth-delay product.
  uint64_t marking_step = 0;  ///< The same for marks on all packets above this queue, at 100 Gb/s.
};

struct Algorithm {
  std::string_view name;
  Needs needs;
  std::any defaults;  ///< Its Settings.
  std::vector<Key> (*keys)(std::any& settings) = nullptr;
  /// Null: this connection needs no control.
  std::unique_ptr<Controller> (*make)(const Config& config, const std::any& settings,
                                      const Context& context) = nullptr;
  /// Null if it has no receiver's half. All receivers on one link get the same `shared`, empty at first.
  std::unique_ptr<Receiver> (*make_receiver)(const std::any& settings, const Context& context,
                                             std::any& shared) = nullptr;
};

/// `Control::Settings` has the defaults, and keys() for their names and ranges. They outlive each Control.
/// `Control::ReceiverHalf`, if there is one, is its Receiver.
template <typename Control>
Algorithm define(std::string_view name, const Needs& needs = {}) {
  using Settings = typename Control::Settings;
  Algorithm algorithm{name, needs, Settings{}};
  algorithm.keys = [](std::any& settings) { return std::any_cast<Settings&>(settings).keys(); };
  algorithm.make = [](const Config& config, const std::any& settings, const Context& context) {
    return std::unique_ptr<Controller>(
        new Control(config, std::any_cast<const Settings&>(settings), context));
  };
  if constexpr (requires { typename Control::ReceiverHalf; }) {
    algorithm.make_receiver = [](const std::any& settings, const Context& context, std::any& shared) {
      return std::unique_ptr<Receiver>(
          new typename Control::ReceiverHalf(std::any_cast<const Settings&>(settings), context, shared));
    };
  }
  return algorithm;
}

/// In the order of their names.
std::span<const Algorithm> algorithms();

}  // namespace verbena::engine::congestion
