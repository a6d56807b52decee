#include "nic/verbs/strict/rule.hpp"

#include <unistd.h>

#include <cstdio>

#include "os/uncancellable.hpp"

namespace verbena::nic::verbs::strict {
namespace {

/// As ThreadSanitizer's. Few programs have it as one of their own.
constexpr int kMisuseStatus = 66;

}  // namespace

void Rule::accuse(const std::string& misuse, std::initializer_list<Witness> witnesses) const {
  const os::Uncancellable uncancellable;
  std::string report = fmt::format("strict: {}: {}\n", name, misuse);
  const std::string here = os::StackTrace::capture().describe();
  report += here.empty() ? "  The NIC's own thread found it.\n" : here;
  for (const Witness& witness : witnesses) {
    if (witness.stack != nullptr)
      report += fmt::format("  {} here:\n{}", witness.heading, witness.stack->describe());
  }
  report += fmt::format("  Process {} ends. --strict-allow {} exempts this rule.", getpid(), name);
  // Another thread may hold the stream while it waits for the NIC.
  if (ftrylockfile(stdout) == 0) std::fflush(stdout);
  Runtime::report(report);
  _exit(kMisuseStatus);
}

std::string describe(os::AddressRange bytes) {
  return fmt::format("{} bytes at {:#x}", bytes.size(), bytes.begin);
}

}  // namespace verbena::nic::verbs::strict
