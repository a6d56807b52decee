#include "sim/report/scale.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace verbena::sim {
namespace {

/// With the prefix that suits `size`.
std::string tick_label(double value, double size) {
  constexpr std::pair<double, const char*> kPrefixes[] = {{1e12, "T"}, {1e9, "G"}, {1e6, "M"}, {1e3, "k"}};
  if (value == 0) return "0";
  for (const auto& [scale, prefix] : kPrefixes) {
    if (size >= scale) return fmt::format("{:.9g}{}", value / scale, prefix);
  }
  return fmt::format("{:.9g}", value);
}

}  // namespace

Scale::Scale(std::span<const double> values, bool logarithmic, bool from_zero)
    : least_(INFINITY), most_(-INFINITY) {
  bool whole_numbers = true;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    least_ = std::min(least_, value);
    most_ = std::max(most_, value);
    whole_numbers &= value == std::floor(value);
  }
  if (least_ > most_) least_ = most_ = 0;
  logarithmic_ = logarithmic && least_ > 0 && most_ >= 5 * least_;
  if (logarithmic_) {
    divide_by_powers();
    return;
  }
  if (from_zero) least_ = std::min(least_, 0.0);
  if (most_ - least_ <= 1e-7 * std::abs(most_)) most_ = least_ + std::max(std::abs(least_) / 10, 1.0);
  divide_evenly(whole_numbers && most_ > 1);
}

void Scale::divide_evenly(bool whole_numbers) {
  constexpr double kMostSteps = 6;
  const double rough = std::max((most_ - least_) / kMostSteps, whole_numbers ? 1.0 : 1e-300);
  const double power = std::pow(10, std::floor(std::log10(rough)));
  const double step = power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
  const double first = std::floor(least_ / step + 1e-9);
  const auto steps = static_cast<int>(std::ceil(most_ / step - 1e-9) - first);
  least_ = first * step;
  most_ = (first + steps) * step;
  for (int index = 0; index <= steps; ++index) {
    const double value = (first + index) * step;
    ticks_.push_back({value, tick_label(value, most_ < 1e4 ? 1 : most_)});
  }
}

void Scale::divide_by_powers() {
  constexpr int kMostLabels = 7;
  const auto first = static_cast<int>(std::floor(std::log10(least_)));
  const auto last = static_cast<int>(std::ceil(std::log10(most_)));
  const double decades = std::log10(most_ / least_);
  const int stride = static_cast<int>(decades) / kMostLabels + 1;
  std::vector<double> ends;
  for (int exponent = first; exponent <= last; ++exponent) {
    for (int digit = 1; digit < (decades > kMostLabels ? 2 : 10); ++digit) {
      const double value = digit * std::pow(10, exponent);
      const bool round = digit == 1 || digit == 2 || digit == 5;
      const bool named = digit == 1 ? exponent % stride == 0 : round && decades < 2.1;
      ticks_.push_back({value, named ? tick_label(value, value * 1.001) : ""});
      if (round) ends.push_back(value);
    }
  }
  least_ = *std::prev(std::ranges::upper_bound(ends, least_ * 1.001));
  most_ = *std::ranges::lower_bound(ends, most_ / 1.001);
  std::erase_if(ticks_, [&](const Tick& tick) { return tick.value < least_ || tick.value > most_; });
}

double Scale::place(double value) const {
  const double inside = std::clamp(value, least_, most_);
  return logarithmic_ ? std::log(inside / least_) / std::log(most_ / least_)
                      : (inside - least_) / (most_ - least_);
}

}  // namespace verbena::sim
