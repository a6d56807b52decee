#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/engine/config.hpp"
#include "core/engine/counters.hpp"
#include "core/engine/host.hpp"
#include "core/engine/key_table.hpp"
#include "core/engine/queue_pair_table.hpp"
#include "core/engine/recovery/block_pool.hpp"
#include "core/engine/recovery/holding_area.hpp"
#include "core/engine/reliable/time_wait.hpp"
#include "core/engine/scheduling/timers.hpp"
#include "core/engine/scheduling/tx_queue.hpp"
#include "core/engine/unreliable/groups.hpp"

namespace verbena::engine {

namespace stateless {
class Server;
}

/// Keeps rare work out of a hot function.
template <typename Work>
[[gnu::cold, gnu::noinline]] void out_of_line(Work work) {
  work();
}

/// What a NIC's queue pairs share.
struct Device {
  Device(const NicConfig& nic_config, Host& nic_host);
  ~Device();

  /// Tells the host why something failed. `cause` makes the text, and runs only if the host wants it.
  template <typename Cause>
  void explain(Qpn queue_pair, Cause cause) const {
    if (config.explain) [[unlikely]] {
      out_of_line([&] { host.explain(queue_pair, cause()); });
    }
  }
  /// The same for a cause that will fail a completion, which is then explained in one line.
  template <typename Cause>
  void blame(Qpn queue_pair, Cause cause) const {
    if (config.explain) [[unlikely]] {
      out_of_line([&] { blamed[queue_pair] = cause(); });
    }
  }
  /// The same for a packet that is dropped. Drops come in floods, so it does not repeat the last one.
  template <typename Cause>
  void explain_drop(Qpn queue_pair, Cause cause) const {
    if (config.explain) [[unlikely]] {
      const std::pair<Qpn, std::string> drop{queue_pair, cause()};
      if (std::exchange(last_drop, drop) != drop) host.explain(queue_pair, drop.second);
    }
  }
  void touch(Qpn queue_pair) const {
    if (config.report_touches) host.handle_state_touch(queue_pair);
  }

  const NicConfig config;
  Host& host;
  Counters counters;
  KeyTable keys;
  TxQueues tx_queues;
  Timers timers;
  BlockPool send_pool;
  BlockPool receive_pool;
  HoldingArea holding_area;
  TimeWait time_wait;
  Groups groups;
  uint32_t stateful_connections = 0;
  std::unique_ptr<stateless::Server> stateless_server;  ///< Made for the first stateless connection.
  mutable std::map<Qpn, std::string> blamed;
  mutable std::pair<Qpn, std::string> last_drop;
  std::vector<std::byte> scratch;  ///< For a packet that is gathered from several segments.
  QueuePairTable queue_pairs;      ///< Last, so that they go before what they use.
};

}  // namespace verbena::engine
