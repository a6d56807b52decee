#include "hosted/exchange/adapter.hpp"

#include <cstring>

namespace verbena::hosted {

using engine::congestion::algorithms;

CongestionImage CongestionImage::of(engine::congestion::Config config) {
  CongestionImage image{static_cast<size_t>(&config.control() - algorithms().data()), config.min_rate,
                        config.pace, config.scale_window};
  size_t index = 0;
  for (const auto& key : config.keys(config.control())) {
    std::visit(
        [&](auto target) { std::memcpy(&image.values.at(index++), target.value, sizeof *target.value); },
        key.target);
  }
  return image;
}

engine::congestion::Config CongestionImage::restore() const {
  engine::congestion::Config config;
  config.algorithm = algorithms()[algorithm].name;
  config.min_rate = min_rate;
  config.pace = pace;
  config.scale_window = scale_window;
  size_t index = 0;
  for (const auto& key : config.keys(config.control())) {
    std::visit(
        [&](auto target) {
          std::memcpy(static_cast<void*>(target.value), &values.at(index++), sizeof *target.value);
        },
        key.target);
  }
  return config;
}

}  // namespace verbena::hosted
