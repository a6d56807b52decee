#pragma once

#include <string>

#include "core/engine/congestion/algorithm.hpp"

namespace verbena::engine::congestion {

/// The range for a control that sets a rate on a link whose own is not known.
inline constexpr Rate kLowestRealRate = mbps(1);
inline constexpr Rate kHighestRealRate = gbps(100);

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
  /// Null if the control has no receiver's half.
  std::unique_ptr<Receiver> make_receiver(const Context& context, std::any& shared) const;

 private:
  Key find_key(std::string_view path);

  std::vector<std::any> settings_;  ///< In the order of algorithms().
};

/// The defaults where the link's rate is not known, and nothing need mark packets.
Config real_network_config();

/// Null if there is none of that name.
const Algorithm* find_algorithm(std::string_view name);

/// For what is sent without acknowledgements, and so has only CNPs to go by: DCQCN, as RoCE NICs run it.
std::unique_ptr<Controller> make_notified_pacer(uint32_t mtu);

}  // namespace verbena::engine::congestion
