#pragma once

#include <array>
#include <optional>

#include "hosted/kernel/scheduler.hpp"

namespace verbena::hosted::kernel {

/// A system call of the program's.
struct Call {
  ucontext_t& context;
  long number;
  std::array<long, 6> arguments;

  template <typename T = int>
  T at(size_t index) const {
    return (T)arguments[index];  // NOLINT(performance-no-int-to-ptr,google-readability-casting)
  }
  /// Has Linux carry it out, with the arguments as they are now.
  long forward() const {
    const auto& [a, b, c, d, e, f] = arguments;
    return real(number, a, b, c, d, e, f);
  }
};

/// A result that has the call made again, after the program's signal handler.
inline constexpr long kRestart = -512;

/// Nothing if the call is not one of those that the function knows.
using Outcome = std::optional<long>;

Outcome handle_clock_call(Call& call);
Outcome handle_timer_call(Call& call);
Outcome handle_futex_call(Call& call);
Outcome handle_signal_call(Call& call);
Outcome handle_process_call(Call& call);
Outcome handle_identity_call(Call& call);
Outcome handle_wait_call(Call& call);
Outcome handle_transfer_call(Call& call);
Outcome handle_socket_call(Call& call);
Outcome handle_file_call(Call& call);

long carry_out(Call& call);

}  // namespace verbena::hosted::kernel
