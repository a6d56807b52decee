#pragma once

#include <cstdint>
#include <span>

#include "core/base/counters.hpp"

namespace verbena::nic::link {

/// A burst counts as its packets. Bytes run from the base transport header to the ICRC, on either link.
struct Counters {
  uint64_t packets_sent = 0;  ///< Handed to the port, before any fault.
  uint64_t bytes_sent = 0;
  uint64_t packets_received = 0;
  uint64_t bytes_received = 0;
  uint64_t shm_packets_sent = 0;
  uint64_t udp_packets_sent = 0;
  uint64_t packets_lost_by_fault = 0;
  uint64_t packets_reordered_by_fault = 0;
  uint64_t packets_duplicated_by_fault = 0;
  uint64_t packets_undeliverable = 0;  ///< No route, a peer that is gone or stuck, or an outage.
  uint64_t packets_handed_on = 0;      ///< Arrived here, but were for another process at this address.
  uint64_t packets_refused = 0;  ///< Came over UDP from another user, or to a connection over shared memory.
  uint64_t icrc_errors = 0;
  uint64_t undecodable_packets = 0;
};

using CounterField = verbena::CounterField<Counters>;

std::span<const CounterField> counter_fields();

}  // namespace verbena::nic::link
