#include "sim/host/memory_system.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/random.hpp"
#include "sim/model/checks.hpp"

namespace verbena::sim {
namespace {

constexpr uint64_t kLinesPerPage = 4096 / MemorySystem::kLineBytes;

}  // namespace

Result<> validate(const MemorySettings& settings) {
  Checks checks;
  checks.range("the cache's size", settings.cache_bytes, 256 << 10, 1 << 30);
  checks.range("the cache's ways", settings.ways, 1, 64);
  checks.range("the DDIO ways", settings.ddio_ways, 1, settings.ways);
  checks.range("the cache's latency", settings.cache_latency, Duration(1), std::chrono::milliseconds(1));
  checks.range("the memory's latency", settings.memory_latency, settings.cache_latency,
               std::chrono::milliseconds(1));
  checks.range("the memory's bandwidth", settings.memory_bandwidth, gbps(1), gbps(1'000'000));
  checks.range("the parallel reads", settings.parallel_reads, 1, 1024);
  return checks.result();
}

MemorySystem::MemorySystem(const MemorySettings& settings, uint64_t seed)
    : settings_(settings),
      seed_(mix(seed)),
      sets_(settings.cache_bytes / kLineBytes / settings.ways / kLinesPerPage * kLinesPerPage),
      ways_(sets_ * settings.ways) {}

MemorySystem::Traffic MemorySystem::touch(uint64_t address, uint64_t bytes, bool writing) {
  Traffic traffic;
  if (bytes == 0) return traffic;
  const uint32_t usable_ways = writing ? settings_.ddio_ways : settings_.ways;
  uint64_t page_set = 0;
  for (uint64_t line = address / kLineBytes; line * kLineBytes < address + bytes; ++line, ++traffic.lines) {
    if (traffic.lines == 0 || line % kLinesPerPage == 0) {
      page_set = mix(seed_ + line / kLinesPerPage) % (sets_ / kLinesPerPage) * kLinesPerPage;
    }
    Way* set = &ways_[(page_set + line % kLinesPerPage) * settings_.ways];
    Way* way = std::find_if(set, set + settings_.ways, [line](const Way& one) { return one.line == line; });
    if (way == set + settings_.ways) {
      way = std::min_element(set, set + usable_ways,
                             [](const Way& a, const Way& b) { return a.last_use < b.last_use; });
      ++traffic.misses;
      traffic.write_backs += way->dirty;
      *way = {.line = line};
    }
    way->last_use = ++uses_;
    way->dirty |= writing ? 1 : 0;
  }
  return traffic;
}

double MemorySystem::transfer(uint64_t lines, Time now) {
  const auto start = static_cast<double>(now.time_since_epoch().count());
  memory_free_at_ =
      std::max(memory_free_at_, start) + settings_.memory_bandwidth.nanoseconds_for(lines * kLineBytes);
  return memory_free_at_ - start;
}

void MemorySystem::write(uint64_t address, uint64_t bytes, Time now) {
  transfer(touch(address, bytes, true).write_backs, now);
}

Duration MemorySystem::read(uint64_t address, uint64_t bytes, Time now) {
  const Traffic traffic = touch(address, bytes, false);
  reads_ += traffic.lines;
  misses_ += traffic.misses;
  const Duration serial =
      settings_.cache_latency * (traffic.lines - traffic.misses) + settings_.memory_latency * traffic.misses;
  const Duration by_latency = serial / settings_.parallel_reads;
  if (traffic.misses == 0) return by_latency;
  return std::max(by_latency, Duration(std::llround(transfer(traffic.misses + traffic.write_backs, now))));
}

}  // namespace verbena::sim
