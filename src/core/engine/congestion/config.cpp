#include "core/engine/congestion/config.hpp"

#include <algorithm>
#include <stdexcept>

namespace verbena::engine::congestion {
namespace {

size_t index_of(const Algorithm& algorithm) { return &algorithm - algorithms().data(); }

}  // namespace

const Algorithm* find_algorithm(std::string_view name) {
  const auto found = std::ranges::find(algorithms(), name, &Algorithm::name);
  return found != algorithms().end() ? &*found : nullptr;
}

Config::Config() {
  for (const Algorithm& each : algorithms()) settings_.push_back(each.defaults);
}

const Algorithm& Config::control() const {
  const Algorithm* found = find_algorithm(algorithm);
  if (found == nullptr) throw std::out_of_range("there is no congestion control " + algorithm);
  return *found;
}

std::vector<Key> Config::keys(const Algorithm& of) { return of.keys(settings_[index_of(of)]); }

Key Config::find_key(std::string_view path) {
  const size_t dot = path.find('.');
  if (const Algorithm* of = find_algorithm(path.substr(0, dot))) {
    for (const Key& each : keys(*of)) {
      if (each.name == path.substr(dot + 1)) return each;
    }
  }
  throw std::out_of_range("there is no congestion setting " + std::string(path));
}

std::unique_ptr<Controller> Config::make_controller(const Context& context) const {
  const Algorithm& chosen = control();
  return chosen.make(*this, settings_[index_of(chosen)], context);
}

std::unique_ptr<Receiver> Config::make_receiver(const Context& context, std::any& shared) const {
  const Algorithm& chosen = control();
  return chosen.make_receiver != nullptr ? chosen.make_receiver(settings_[index_of(chosen)], context, shared)
                                         : nullptr;
}

Config real_network_config() {
  Config config;
  config.algorithm = "swift";
  config.min_rate = kLowestRealRate;
  return config;
}

std::unique_ptr<Controller> make_notified_pacer(uint32_t mtu) {
  // It is never destroyed, since a program may still send while it exits.
  static const Config& config = *[] {
    auto* made = new Config(real_network_config());
    made->algorithm = "dcqcn";
    return made;
  }();
  return config.make_controller({.line_rate = kHighestRealRate, .mtu = mtu});
}

}  // namespace verbena::engine::congestion
