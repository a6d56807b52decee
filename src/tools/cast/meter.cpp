#include "tools/cast/meter.hpp"

#include <unistd.h>

#include <cstdio>
#include <utility>

#include "core/base/units.hpp"
#include "os/clock.hpp"

namespace verbena::tools::cast {

using namespace std::chrono_literals;

Meter::Meter(bool quiet) : quiet_(quiet), on_terminal_(isatty(STDERR_FILENO) != 0) {}

void Meter::clear() {
  if (std::exchange(line_is_open_, false)) std::fputs("\r\033[K", stderr);
}

void Meter::note(const std::string& line) {
  clear();
  if (!quiet_) std::fprintf(stderr, "%s\n", line.c_str());
}

void Meter::start() { started_ = shown_at_ = os::now(); }

void Meter::advance(uint64_t bytes, std::optional<uint64_t> total) {
  bytes_ += bytes;
  if (quiet_ || os::now() - shown_at_ < (on_terminal_ ? 100ms : 1000ms)) return;
  shown_at_ = os::now();
  const std::string share = total > 0U ? fmt::format("{:3}%  ", bytes_ * 100 / *total) : "";
  clear();
  std::fprintf(stderr, "%s%s%s", share.c_str(), summary().c_str(), on_terminal_ ? "" : "\n");
  line_is_open_ = on_terminal_;
}

std::string Meter::summary() const {
  const Duration taken = os::now() - started_;
  const double seconds = std::chrono::duration<double>(taken).count();
  return fmt::format("{} in {} ({:.0f} MB/s)", format_size(bytes_), format_duration(taken),
                     static_cast<double>(bytes_) / 1e6 / seconds);
}

}  // namespace verbena::tools::cast
