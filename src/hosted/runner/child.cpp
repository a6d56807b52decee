#include "hosted/runner/child.hpp"

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "core/base/units.hpp"
#include "hosted/exchange/turn.hpp"

namespace verbena::hosted {
namespace {

/// Longer than the kernel's tick, so that waiting never has to set a hardware timer.
constexpr timespec kCheckInterval{0, 20'000'000};
constexpr int kChecksUntilBlocked = 100;
constexpr auto kPidDescriptor = static_cast<idtype_t>(3);  // P_PIDFD, which not every C library names.

constexpr auto kPlainCall = [](auto... arguments) { return syscall(arguments...); };

}  // namespace

void give_turn(ProcessEntry& process) { give_turn(process.turn, kPlainCall); }

Child::Child(pid_t id) : id_(id), handle_(static_cast<int>(syscall(SYS_pidfd_open, id, 0))) {}

Child::~Child() {
  syscall(SYS_pidfd_send_signal, handle_.get(), SIGKILL, nullptr, 0);
  wait_for_end();
}

bool Child::has_ended(int milliseconds) const {
  pollfd ended{handle_.get(), POLLIN, 0};
  return handle_ && poll(&ended, 1, milliseconds) > 0;
}

int Child::wait_for_end() const {
  while (handle_ && !has_ended(-1)) {
  }
  siginfo_t end{};
  waitid(kPidDescriptor, handle_.get(), &end, WEXITED);
  return end.si_status + (end.si_code == CLD_KILLED || end.si_code == CLD_DUMPED ? kSignalStatus : 0);
}

Duration Child::processor_time() const {
  clockid_t clock = 0;
  timespec time{};
  if (clock_getcpuclockid(id_, &clock) == 0) clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

bool Child::all_threads_sleep() const {
  std::error_code ignored;
  for (const auto& thread : std::filesystem::directory_iterator(fmt::format("/proc/{}/task", id_), ignored)) {
    const std::string status = os::read_file(thread.path() / "stat").value_or("");
    const std::string_view state = std::string_view(status).substr(status.rfind(')') + 1);
    if (!state.starts_with(" S") && !state.starts_with(" Z")) return false;
  }
  return true;
}

Result<Request> Child::wait_for_turn(Exchange& exchange, Duration compute_limit,
                                     bool (*is_interrupted)()) const {
  if (!handle_) return fail("is one process more than the simulator can watch; raise `ulimit -n`");
  std::optional<uint64_t> calls;
  Duration time_at_call{0};
  for (int checks_asleep = 0; !take_turn(exchange.simulator_turn, kPlainCall, &kCheckInterval);) {
    if (has_ended(0))
      return take_turn(exchange.simulator_turn, [](auto...) {}) ? exchange.request : Request::kExit;
    if (is_interrupted()) return fail("was interrupted");
    if (const uint64_t latest = exchange.calls; std::exchange(calls, latest) != latest) {
      time_at_call = processor_time();
      checks_asleep = 0;
      continue;
    }
    if (processor_time() - time_at_call > compute_limit) {
      return fail(
          "used {} of processor time without a call, as an endless loop does; if it only computes, raise "
          "programs.compute_limit",
          format_duration(compute_limit));
    }
    checks_asleep = all_threads_sleep() ? checks_asleep + 1 : 0;
    if (checks_asleep < kChecksUntilBlocked) continue;
    const int call = exchange.processes()[exchange.running].system_call;
    if (call < 0) return fail("waits outside virtual time");
    return fail("is blocked in system call {}, which cannot wait in virtual time", call);
  }
  return exchange.request;
}

}  // namespace verbena::hosted
