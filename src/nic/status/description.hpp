#pragma once

#include <string>
#include <vector>

#include "core/base/counters.hpp"
#include "core/engine/nic.hpp"
#include "nic/link/port.hpp"

// What a process says of itself: to `verbena stat`, and in the file of --counters.
namespace verbena::nic::status {

inline constexpr int kFormatVersion = 1;

/// An rdma_cm id that listens.
struct Listener {
  wire::Address address;
  uint16_t port = 0;
};

/// One device of this process.
struct Description {
  std::string device;
  link::Mode mode{};
  std::vector<CounterValue> counters;
  std::vector<const engine::QueuePair*> queue_pairs;
  std::vector<Listener> listeners;
};

std::string to_json(const link::Port& port, const Description& description);

}  // namespace verbena::nic::status
