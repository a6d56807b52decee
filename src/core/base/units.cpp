#include "core/base/units.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <optional>

#include "core/base/text.hpp"

namespace verbena {
namespace {

struct Unit {
  std::string_view name;
  double scale;
};

struct Quantity {
  double number;
  std::string_view unit;
};

std::optional<Quantity> split_quantity(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || !std::isfinite(number) || number < 0) return std::nullopt;
  return Quantity{number, trim(text.substr(rest - text.data()))};
}

std::optional<double> scale_of(std::string_view name, std::initializer_list<Unit> units) {
  const std::string lower = lowered(name);
  const auto* unit = std::find_if(units.begin(), units.end(), [&](Unit u) { return u.name == lower; });
  return unit == units.end() ? std::nullopt : std::optional(unit->scale);
}

Result<uint64_t> rounded(std::string_view text, double value) {
  if (value >= 0x1p62) return fail("'{}' is too large", text);
  return static_cast<uint64_t>(std::llround(value));
}

std::optional<double> bits_per_second_of(std::string_view unit) {
  if (unit.empty()) return std::nullopt;
  const auto prefix = scale_of(unit.substr(0, 1), {{"k", 1e3}, {"m", 1e6}, {"g", 1e9}, {"t", 1e12}});
  if (prefix) unit.remove_prefix(1);
  // A capital B means bytes, except in "GBPS", which is someone shouting.
  const auto base = unit == "B/s" || unit == "Bps" ? 8
                                                   : scale_of(unit, {{"", 1},
                                                                     {"bps", 1},
                                                                     {"b/s", 1},
                                                                     {"bit/s", 1},
                                                                     {"bits/s", 1},
                                                                     {"bit", 1},
                                                                     {"bitps", 1},
                                                                     {"b/sec", 1},
                                                                     {"byte/s", 8}});
  return base ? std::optional(*base * prefix.value_or(1)) : std::nullopt;
}

std::string with_unit(double value, std::initializer_list<Unit> rising) {
  Unit best = *rising.begin();
  for (const Unit& unit : rising) {
    if (std::abs(value) >= unit.scale) best = unit;
  }
  const double scaled = value / best.scale;
  return std::abs(scaled) < 1000 ? fmt::format("{:.4g}{}", scaled, best.name)
                                 : fmt::format("{:.0f}{}", scaled, best.name);
}

}  // namespace

Result<Duration> parse_duration(std::string_view text) {
  const auto quantity = split_quantity(text);
  if (quantity && quantity->number == 0 && quantity->unit.empty()) return Duration::zero();
  const auto scale = scale_of(quantity ? quantity->unit : "", {{"ps", 1e-3},
                                                               {"ns", 1},
                                                               {"nsec", 1},
                                                               {"us", 1e3},
                                                               {"\u00b5s", 1e3},
                                                               {"\u03bcs", 1e3},
                                                               {"usec", 1e3},
                                                               {"ms", 1e6},
                                                               {"msec", 1e6},
                                                               {"s", 1e9},
                                                               {"sec", 1e9},
                                                               {"min", 60e9},
                                                               {"h", 3600e9}});
  if (!scale) return fail("'{}' is not a time; write it like 500us, 2ms or 1s", text);
  return rounded(text, quantity->number * *scale).map([](uint64_t count) { return Duration(count); });
}

Result<Rate> parse_rate(std::string_view text) {
  const auto quantity = split_quantity(text);
  const auto scale = bits_per_second_of(quantity ? quantity->unit : "");
  if (!scale) return fail("'{}' is not a rate; write it like 100Gbps or 500Mbps", text);
  if (quantity->number * *scale < 1) return fail("'{}' is not a rate above zero", text);
  return rounded(text, quantity->number * *scale).map([](uint64_t bits) { return Rate{bits}; });
}

Result<uint64_t> parse_size(std::string_view text) {
  const auto quantity = split_quantity(text);
  const auto scale = scale_of(quantity ? quantity->unit : "?", {{"", 1},
                                                                {"b", 1},
                                                                {"bytes", 1},
                                                                {"kb", 1e3},
                                                                {"mb", 1e6},
                                                                {"gb", 1e9},
                                                                {"tb", 1e12},
                                                                {"k", 0x1p10},
                                                                {"m", 0x1p20},
                                                                {"g", 0x1p30},
                                                                {"kib", 0x1p10},
                                                                {"mib", 0x1p20},
                                                                {"gib", 0x1p30},
                                                                {"tib", 0x1p40}});
  if (!scale || (*scale == 1 && quantity->number != std::floor(quantity->number))) {
    return fail("'{}' is not a size; write it like 4096, 16KB or 1MiB", text);
  }
  return rounded(text, quantity->number * *scale);
}

Result<double> parse_fraction(std::string_view text) {
  const auto quantity = split_quantity(text);
  const auto scale = scale_of(quantity ? quantity->unit : "?", {{"", 1}, {"%", 100}});
  if (!scale || quantity->number > *scale) {
    return fail("'{}' is not a share from 0% to 100%; write it like 1% or 0.01", text);
  }
  return quantity->number / *scale;
}

Result<double> parse_number(std::string_view text) {
  const auto quantity = split_quantity(text);
  if (quantity && quantity->unit.empty()) return quantity->number;
  return fail("'{}' is not a number of at least 0", text);
}

Result<uint64_t> parse_count(std::string_view text, uint64_t least, uint64_t most) {
  const std::string_view digits = trim(text);
  uint64_t count = 0;
  const auto [rest, error] = std::from_chars(digits.data(), digits.data() + digits.size(), count);
  if (error == std::errc() && rest == digits.data() + digits.size() && count >= least && count <= most) {
    return count;
  }
  if (most == UINT64_MAX) return fail("'{}' is not a whole number of at least {}", text, least);
  return fail("'{}' is not a whole number from {} to {}", text, least, most);
}

std::string format_duration(Duration duration) {
  return with_unit(static_cast<double>(duration.count()), {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}});
}

std::string format_rate(Rate rate) {
  return with_unit(static_cast<double>(rate.bits_per_second),
                   {{"bps", 1}, {"Kbps", 1e3}, {"Mbps", 1e6}, {"Gbps", 1e9}, {"Tbps", 1e12}});
}

std::string format_size(uint64_t bytes) {
  return with_unit(static_cast<double>(bytes),
                   {{"B", 1}, {"KB", 1e3}, {"MB", 1e6}, {"GB", 1e9}, {"TB", 1e12}});
}

}  // namespace verbena
