#include "sim/workloads/jobs/payload.hpp"

#include <algorithm>

namespace verbena::sim {

Result<std::unique_ptr<Payload>> Payload::make(Cluster& cluster, std::span<const NodeId> hosts,
                                               uint64_t bytes, uint64_t seed) {
  auto payload = std::make_unique<Payload>();
  for (const NodeId host : hosts) {
    // A region cannot be empty.
    Copy& copy =
        payload->copies_.emplace_back(Copy{host, std::vector<std::byte>(std::max<uint64_t>(bytes, 1))});
    const auto key = cluster.machine(host).nic().register_region(
        {.access = engine::kLocalWrite | engine::kRemoteWrite,
         .length = copy.bytes.size(),
         .location = reinterpret_cast<uintptr_t>(copy.bytes.data())});
    if (!key) return failure_of(key);
    copy.key = *key;
  }
  // No byte is 0, so one that was never written shows.
  const uint64_t first = mix(seed);
  for (uint64_t index = 0; index < bytes; ++index)
    payload->copies_[0].bytes[index] = static_cast<std::byte>(mix(first + index) | 1);
  return payload;
}

bool Payload::check() {
  bool intact = true;
  for (Copy& copy : std::span(copies_).subspan(1)) {
    intact &= copy.bytes == copies_[0].bytes;
    std::ranges::fill(copy.bytes, std::byte{0});
  }
  return intact;
}

Result<> Payload::deregister(Cluster& cluster) {
  for (const Copy& copy : copies_) {
    if (auto gone = cluster.machine(copy.host).nic().deregister_region(copy.key); !gone) return gone;
  }
  return {};
}

}  // namespace verbena::sim
