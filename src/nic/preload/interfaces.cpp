// libfabric passes over loopback interfaces, where a device without an address of its own lives. It alone
// is told that there are none.
#include <execinfo.h>
#include <ifaddrs.h>
#include <net/if.h>

#include <algorithm>
#include <array>

#include "nic/preload/next.hpp"
#include "nic/verbs/caller.hpp"
#include "nic/verbs/port.hpp"

namespace verbena::nic::preload {
namespace {

bool is_in_libfabric(const void* code) {
  return verbs::is_in_library(code, "libfabric") || verbs::is_in_library(code, "libverbs-fi");
}

/// A sanitizer's own getifaddrs may stand between the caller and ours, so the caller's caller counts too.
bool comes_from_libfabric(void* caller) {
  std::array<void*, 8> frames{};
  backtrace(frames.data(), static_cast<int>(frames.size()));
  auto* const found = std::find(frames.begin(), frames.end() - 1, caller);
  return is_in_libfabric(caller) || (found != frames.end() - 1 && is_in_libfabric(found[1]));
}

}  // namespace

VERBENA_INTERPOSE(int, getifaddrs, (ifaddrs * *list)) {
  const int result = next_getifaddrs(list);
  if (result != 0 || !comes_from_libfabric(__builtin_return_address(0)) || !verbs::is_on_loopback()) {
    return result;
  }
  for (ifaddrs* entry = *list; entry != nullptr; entry = entry->ifa_next) entry->ifa_flags &= ~IFF_LOOPBACK;
  return 0;
}

}  // namespace verbena::nic::preload
