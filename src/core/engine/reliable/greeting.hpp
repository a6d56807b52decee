#pragma once

#include <cstdint>
#include <optional>

#include "core/engine/queue_pair.hpp"
#include "core/wire/hello.hpp"

namespace verbena::engine {

/// Finds out which extensions an RC peer has.
///
/// Each end says hello at RTR, so the later one's finds the earlier one ready. If that is lost, the hello is
/// repeated a few times once there is traffic. A peer that has had them all and does not answer is foreign.
class Greeting {
 public:
  Greeting(QueuePair& queue_pair, const Route& route, uint32_t own_features);

  uint32_t own_features() const { return own_features_; }
  const std::optional<uint32_t>& peer_features() const { return peer_features_; }
  /// Whether an answer may still come.
  bool open() const { return open_; }

  void withdraw(wire::Feature feature) { own_features_ &= ~feature; }
  void handle_hello(const wire::Hello& hello);
  /// The connection is in use. Gives the time for retry(), which is kNever when the greeting is over.
  Time note_traffic(Time now);
  Time retry(Time now);

 private:
  void say_hello(bool is_answer);

  QueuePair& queue_pair_;
  TxQueue& tx_queue_;
  uint32_t own_features_;
  std::optional<uint32_t> peer_features_;
  bool open_;
  uint8_t retries_ = 0;
  Duration wait_;
  Time repeated_at_;
  Time retry_at_ = kNever;
};

/// Queues a hello from this queue pair to its peer.
void send_hello(const QueuePair& queue_pair, TxQueue& tx_queue, uint32_t features, bool is_answer);

}  // namespace verbena::engine
