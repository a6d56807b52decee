#include <algorithm>
#include <csignal>
#include <thread>

#include "os/clock.hpp"
#include "os/descriptor.hpp"
#include "tools/cli/command.hpp"
#include "tools/common/exit_status.hpp"
#include "tools/stat/listeners.hpp"

namespace verbena::tools {
namespace {

struct WaitOptions {
  uint16_t port = 0;
  std::optional<wire::Address> address;
  Duration timeout = std::chrono::seconds(60);
  pid_t pid = 0;
};

/// A process that its parent has not yet waited for has ended too.
bool has_ended(pid_t pid) {
  const auto status = os::read_file(fmt::format("/proc/{}/status", pid));
  if (!status) return kill(pid, 0) != 0 && errno == ESRCH;
  return status->find("\nState:\tZ") != std::string::npos &&
         status->find("\nThreads:\t1\n") != std::string::npos;
}

Result<int> wait_for_listener(const Arguments& arguments) {
  WaitOptions options;
  const auto read = as_input(first_failure({
      arguments.read("PORT", options.port, count_within(1, UINT16_MAX)),
      arguments.read("--address", options.address, wire::parse_address),
      arguments.read("--timeout", options.timeout, parse_duration),
      arguments.read("--pid", options.pid, count_within(1, INT32_MAX)),
  }));
  if (!read) return failure_of(read);
  const std::string place =
      fmt::format("port {}{}", options.port, options.address ? " of " + to_string(*options.address) : "");
  constexpr Duration kLongestPause = std::chrono::milliseconds(50);
  const Time start = os::now();
  for (Duration pause = std::chrono::milliseconds(2);; pause = std::min(2 * pause, kLongestPause)) {
    const bool ended = options.pid != 0 && has_ended(options.pid);
    const auto listened = is_listened_on(options.port, options.address);
    if (!listened) return failure_of(listened);
    if (*listened) return 0;
    if (ended) return fail("process {} has ended, and nothing listens on {}", options.pid, place);
    if (os::now() - start >= options.timeout) {
      return fail("nothing listens on {} after {}", place, format_duration(options.timeout));
    }
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace

Command wait_command() {
  return {
      .name = "wait",
      .summary = "Wait until a server listens on an rdma_cm or TCP port",
      .options = {{"PORT", "", "The port, such as perftest's 18515 or rping's 7174", true},
                  {"--address", "IP", "Only a listener that takes connections to this address"},
                  {"--pid", "PID", "Fail at once if this process ends first"},
                  {"--timeout", "TIME", "Fail after this long (default 60s)"}},
      .run = wait_for_listener,
      .details = "It makes no connection, so the server notices nothing. It sees this network namespace."};
}

}  // namespace verbena::tools
