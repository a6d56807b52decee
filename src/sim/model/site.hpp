#pragma once

#include <algorithm>
#include <cstdint>

#include "sim/model/workload.hpp"

namespace verbena::sim {

/// A region that has no bytes, and is long enough for any request.
inline constexpr engine::RegionSpec kEmptyRegion{
    .access = engine::kLocalWrite | engine::kRemoteWrite | engine::kRemoteRead, .length = kMaxFlowBytes};

/// Whole packets, under the limits on a message's bytes and on the PSNs that it may span.
constexpr uint64_t largest_request(uint32_t mtu) {
  return std::min<uint64_t>((1 << 30) / mtu, 1 << 22) * mtu;
}

/// What a workload keeps on one host: a region, and one queue for all its completions.
struct Site {
  Machine* machine = nullptr;
  engine::CompletionQueue* completions = nullptr;
  wire::Key region{};

  /// For a queue pair whose every request completes here.
  Endpoint endpoint(uint32_t send_capacity, uint32_t receive_capacity) const {
    return {machine->id(),
            {.send_completions = completions,
             .receive_completions = completions,
             .send_capacity = send_capacity,
             .receive_capacity = receive_capacity,
             .signal_all = true}};
  }
};

inline Result<Site> make_site(Machine& machine, CompletionHandler handler,
                              const engine::RegionSpec& region = kEmptyRegion) {
  return machine.nic().register_region(region).map([&](wire::Key key) {
    return Site{&machine, &machine.make_completion_queue(std::move(handler)), key};
  });
}

}  // namespace verbena::sim
