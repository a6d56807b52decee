#include "nic/link/counters.hpp"

#include <iterator>

namespace verbena::nic::link {

std::span<const CounterField> counter_fields() {
  static constexpr CounterField kFields[] = {
      {"packets_sent", &Counters::packets_sent},
      {"bytes_sent", &Counters::bytes_sent},
      {"packets_received", &Counters::packets_received},
      {"bytes_received", &Counters::bytes_received},
      {"shm_packets_sent", &Counters::shm_packets_sent},
      {"udp_packets_sent", &Counters::udp_packets_sent},
      {"packets_lost_by_fault", &Counters::packets_lost_by_fault},
      {"packets_reordered_by_fault", &Counters::packets_reordered_by_fault},
      {"packets_duplicated_by_fault", &Counters::packets_duplicated_by_fault},
      {"packets_undeliverable", &Counters::packets_undeliverable},
      {"packets_handed_on", &Counters::packets_handed_on},
      {"packets_refused", &Counters::packets_refused},
      {"icrc_errors", &Counters::icrc_errors},
      {"undecodable_packets", &Counters::undecodable_packets},
  };
  static_assert(std::size(kFields) * sizeof(uint64_t) == sizeof(Counters), "a counter has no name");
  return kFields;
}

}  // namespace verbena::nic::link
