#include <unistd.h>

#include <algorithm>
#include <string>
#include <verbena/channels.hpp>

#include "core/base/units.hpp"
#include "core/channel/credits.hpp"
#include "os/descriptor.hpp"

namespace verbena {
namespace {

/// The largest cache of the first core. The C library's figure can be that of the whole socket, or missing.
uint64_t last_level_cache_bytes() {
  uint64_t largest = 0;
  for (int index = 0;; ++index) {
    const auto text = os::read_file(fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}/size", index));
    if (!text) break;
    largest = std::max(largest, parse_size(text->substr(0, text->find('\n'))).value_or(0));
  }
  return largest != 0 ? largest
                      : std::max({sysconf(_SC_LEVEL3_CACHE_SIZE), sysconf(_SC_LEVEL2_CACHE_SIZE), 0L});
}

}  // namespace

size_t default_cache_bytes() { return channel::budget_for_cache(last_level_cache_bytes()); }

}  // namespace verbena
