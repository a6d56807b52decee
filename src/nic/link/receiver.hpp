#pragma once

#include <string>
#include <string_view>

#include "core/engine/host.hpp"
#include "nic/link/fault_command.hpp"

namespace verbena::nic::link {

/// Whoever owns a port.
class Receiver {
 public:
  /// Well-formed packets. It may send from here.
  virtual void handle_batch(wire::Batch batch) = 0;
  /// For an owner that queues its answers: see Nic::start_round.
  virtual void start_round(engine::TxQueueId /*tx_queue*/) {}
  virtual bool round_is_over(engine::TxQueueId /*tx_queue*/) { return true; }
  /// A JSON object for `verbena stat`.
  virtual std::string describe() { return {}; }
  /// False if the command is not for this port.
  virtual bool handle_fault_command(const FaultCommand& /*command*/) { return false; }
  /// Port::tx_queue_config has a new answer.
  virtual void handle_tx_queue_change(engine::TxQueueId /*tx_queue*/,
                                      const engine::TxQueueConfig& /*config*/) {}
  /// Why packets to some peer will be lost. Said once for each cause and peer.
  virtual void explain(std::string_view /*cause*/) {}

 protected:
  ~Receiver() = default;
};

}  // namespace verbena::nic::link
