#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/rate.hpp"
#include "core/base/result.hpp"
#include "core/base/time.hpp"

// Quantities as people type them. A space may stand before the unit. An error quotes the text and shows a
// right spelling; the caller adds where the text came from.
namespace verbena {

/// "500us", "1.5 ms", "0.001ms", "2s", "1µs". Only 0 needs no unit.
Result<Duration> parse_duration(std::string_view text);
/// "100Gbps", "40Mb/s", "2 Gbit/s", "100G"; "1GB/s" is bytes.
Result<Rate> parse_rate(std::string_view text);
/// "4096", "16KB" (1,000s), "16KiB" and "16K" (1,024s).
Result<uint64_t> parse_size(std::string_view text);
/// "1%" or "0.01", from 0 to 1.
Result<double> parse_fraction(std::string_view text);
/// Finite, not negative, and without a unit.
Result<double> parse_number(std::string_view text);
/// A whole number from `least` to `most`.
Result<uint64_t> parse_count(std::string_view text, uint64_t least = 0, uint64_t most = UINT64_MAX);

/// For people: three or four digits and a unit that the functions above read.
std::string format_duration(Duration duration);
std::string format_rate(Rate rate);
std::string format_size(uint64_t bytes);

}  // namespace verbena
