#include "nic/verbs/explain.hpp"

#include <atomic>
#include <cerrno>
#include <cstring>

#include "nic/runtime/runtime.hpp"

namespace verbena::nic::verbs {
namespace {

/// Not asked of the runtime, because a forked child has none until it makes an object.
constinit std::atomic<bool> explanations_wanted = false;

}  // namespace

void set_explaining(bool wanted) { explanations_wanted = wanted; }

bool explaining() { return explanations_wanted; }

void explain(std::string_view call, const Error& error) {
  if (!explaining()) return;
  const char* name = error.code == 0 ? nullptr : strerrorname_np(error.code);
  runtime::Runtime::report(
      fmt::format("{}: {}: {}", call, name != nullptr ? name : "refused", error.message));
}

int report(std::string_view call, const Error& error) {
  explain(call, error);
  return errno = error.code != 0 ? error.code : EINVAL;
}

int report_unsupported(std::string_view call) {
  return report(call, refuse(EOPNOTSUPP, "Verbena does not support this verb"));
}

}  // namespace verbena::nic::verbs
