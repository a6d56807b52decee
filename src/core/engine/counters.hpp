#pragma once

#include <cstdint>
#include <span>

#include "core/base/counters.hpp"

#include "core/base/rate.hpp"
#include "core/base/time.hpp"

namespace verbena::engine {

/// What the transport did. Links count packets and bytes.
struct Counters {
  uint64_t requests_completed = 0;
  uint64_t receives_completed = 0;
  uint64_t completion_errors = 0;
  uint64_t completions_flushed = 0;

  uint64_t packets_resent = 0;
  uint64_t timeouts = 0;
  uint64_t duplicates_received = 0;
  uint64_t out_of_order_received = 0;
  uint64_t naks_sent = 0;
  uint64_t naks_received = 0;
  uint64_t rnr_naks_sent = 0;
  uint64_t rnr_naks_received = 0;

  uint64_t malformed_packets = 0;
  uint64_t unknown_queue_pair = 0;  ///< Or one of another type or peer, or not ready to receive.
  uint64_t access_errors = 0;
  uint64_t invalid_requests = 0;
  uint64_t wrong_queue_key = 0;
  uint64_t wrong_partition_key = 0;
  uint64_t dropped_without_receive = 0;

  uint64_t selective_connections = 0;
  uint64_t selective_naks_sent = 0;
  uint64_t selective_naks_received = 0;
  uint64_t impossible_naks = 0;
  uint64_t probes_sent = 0;
  uint64_t pool_blocks_in_use = 0;  ///< In both pools.
  uint64_t pool_blocks_peak = 0;
  uint64_t pool_exhausted = 0;

  uint64_t cnps_sent = 0;
  uint64_t cnps_received = 0;

  uint64_t stateless_connections = 0;
  uint64_t stateless_packets = 0;  ///< Served without connection state.
  uint64_t stateless_retries = 0;  ///< Turned away, because their order or freshness was in doubt.
  uint64_t wrong_tokens = 0;
};

using CounterField = verbena::CounterField<Counters>;

/// Every counter, under the name that outputs give it.
std::span<const CounterField> counter_fields();

/// What an RC queue pair's sender is doing. Zero stands for what it does not have or know.
struct FlowState {
  Rate rate;
  uint64_t window_bytes = 0;
  Duration round_trip{};  ///< Smoothed.
  uint64_t bytes_in_flight = 0;
  uint64_t marks = 0;  ///< The answers so far that told of one.
};

/// Of one queue pair.
struct QueuePairCounters {
  uint64_t bytes_sent = 0;  ///< Payload, with resends.
  uint64_t bytes_received = 0;
  uint64_t packets_resent = 0;
  uint64_t errors = 0;
};

}  // namespace verbena::engine
