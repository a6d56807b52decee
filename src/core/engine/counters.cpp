#include "core/engine/counters.hpp"

#include <iterator>

namespace verbena::engine {

std::span<const CounterField> counter_fields() {
  static constexpr CounterField kFields[] = {
      {"requests_completed", &Counters::requests_completed},
      {"receives_completed", &Counters::receives_completed},
      {"completion_errors", &Counters::completion_errors},
      {"completions_flushed", &Counters::completions_flushed},
      {"packets_resent", &Counters::packets_resent},
      {"timeouts", &Counters::timeouts},
      {"duplicates_received", &Counters::duplicates_received},
      {"out_of_order_received", &Counters::out_of_order_received},
      {"naks_sent", &Counters::naks_sent},
      {"naks_received", &Counters::naks_received},
      {"rnr_naks_sent", &Counters::rnr_naks_sent},
      {"rnr_naks_received", &Counters::rnr_naks_received},
      {"malformed_packets", &Counters::malformed_packets},
      {"unknown_queue_pair", &Counters::unknown_queue_pair},
      {"access_errors", &Counters::access_errors},
      {"invalid_requests", &Counters::invalid_requests},
      {"wrong_queue_key", &Counters::wrong_queue_key},
      {"wrong_partition_key", &Counters::wrong_partition_key},
      {"dropped_without_receive", &Counters::dropped_without_receive},
      {"selective_connections", &Counters::selective_connections},
      {"selective_naks_sent", &Counters::selective_naks_sent},
      {"selective_naks_received", &Counters::selective_naks_received},
      {"impossible_naks", &Counters::impossible_naks},
      {"probes_sent", &Counters::probes_sent},
      {"pool_blocks_in_use", &Counters::pool_blocks_in_use},
      {"pool_blocks_peak", &Counters::pool_blocks_peak},
      {"pool_exhausted", &Counters::pool_exhausted},
      {"cnps_sent", &Counters::cnps_sent},
      {"cnps_received", &Counters::cnps_received},
      {"stateless_connections", &Counters::stateless_connections},
      {"stateless_packets", &Counters::stateless_packets},
      {"stateless_retries", &Counters::stateless_retries},
      {"wrong_tokens", &Counters::wrong_tokens},
  };
  static_assert(std::size(kFields) * sizeof(uint64_t) == sizeof(Counters), "a counter has no name");
  return kFields;
}

}  // namespace verbena::engine
