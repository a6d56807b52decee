#include "sim/report/progress_bar.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "core/base/bad_input.hpp"
#include "os/clock.hpp"
#include "sim/input/text.hpp"
#include "sim/report/interruption.hpp"

namespace verbena::sim {
namespace {

constexpr size_t kBarWidth = 30;
constexpr Duration kRedrawInterval = std::chrono::milliseconds(100);

}  // namespace

ProgressBar::ProgressBar(std::string label, size_t runs, bool wanted)
    : label_(std::move(label)),
      runs_(runs),
      visible_(wanted && isatty(STDERR_FILENO) != 0),
      start_(os::now()),
      next_drawing_(start_) {}

ProgressBar::~ProgressBar() {
  if (visible_) std::fputs("\r\033[K", stderr);
}

Result<Results> ProgressBar::simulate(const Scenario& scenario) {
  double counted = 0;
  auto results = sim::simulate(scenario, [&](double fraction) {
    advance(fraction - std::exchange(counted, fraction), false);
    return !is_interrupted();
  });
  advance(1 - counted, true);
  return results;
}

void ProgressBar::advance(double runs, bool finished) {
  if (!visible_) return;
  const std::lock_guard lock(mutex_);
  done_ += runs;
  finished_ += finished ? 1 : 0;
  const Time now = os::now();
  if (now < next_drawing_) return;
  next_drawing_ = now + kRedrawInterval;
  const double fraction = std::clamp(done_ / static_cast<double>(runs_), 0.0, 1.0);
  const std::string filled(static_cast<size_t>(fraction * kBarWidth), '#');
  const std::string count = runs_ > 1 ? fmt::format(", {} of {} runs", finished_, runs_) : "";
  const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(now - start_).count();
  fmt::print(stderr, "\r{} [{:<{}}] {:3.0f}%, {} s{}\033[K", label_, filled, kBarWidth, 100 * fraction,
             seconds, count);
}

Failure refusal(std::string_view where, const Error& error) {
  return Failure(Error{message_at(where, error.message), error.code == ENOMEM ? ENOMEM : kBadInput});
}

}  // namespace verbena::sim
