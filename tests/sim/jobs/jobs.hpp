#pragma once

#include <gtest/gtest.h>

#include <stdexcept>
#include <string>

#include "sim/input/input.hpp"
#include "sim/workloads/simulate.hpp"

// Jobs on a star of 100 Gb/s links with 1 us of delay, and no congestion control.
namespace verbena::sim {

/// In microseconds: what a byte takes on a link, with its share of the headers; and a message besides its
/// bytes.
inline constexpr double kPerByte = 1.078 * 80e-6;
inline constexpr double kLatency = 2 + 1000 * kPerByte;

/// `goal` is the text of whichever file the traffic names. `top` holds top-level keys.
inline Result<Input> load_job(uint32_t hosts, const std::string& traffic, const std::string& goal = "",
                              const std::string& top = "") {
  const std::string text = fmt::format(
      "format = 1\n{}\n[congestion]\nalgorithm = 'none'\n[topology]\nkind = 'star'\nhosts = "
      "{}\n[[traffic]]\n{}\n",
      top, hosts, traffic);
  return parse_input({"job.toml", text}, {}, [&](const std::string&) -> Result<std::string> { return goal; });
}

inline Results run_job(const Result<Input>& input) {
  auto results = input.and_then([](const Input& read) { return simulate(read.scenario); });
  if (!results) throw std::runtime_error(results.error().message);
  return std::move(*results);
}

inline double job_time(const Results& results) {
  EXPECT_EQ(results.warnings, std::vector<std::string>());
  return results.metric("job_time_us").value_or(-1);
}

inline testing::AssertionResult refuses(const Result<Input>& input, std::string_view words) {
  if (input) return testing::AssertionFailure() << "it was accepted";
  if (input.error().message.find(words) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << input.error().message;
}

}  // namespace verbena::sim
