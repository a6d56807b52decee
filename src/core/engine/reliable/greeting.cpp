#include "core/engine/reliable/greeting.hpp"

#include <cstring>

#include "core/engine/reliable/retries.hpp"

namespace verbena::engine {
namespace {

constexpr uint8_t kMaxHelloRetries = 5;

}  // namespace

void send_hello(const QueuePair& queue_pair, TxQueue& tx_queue, uint32_t features, bool is_answer) {
  const wire::Mad mad = wire::encode_hello({queue_pair.number, queue_pair.attributes.destination_qp, features,
                                            is_answer, queue_pair.attributes.responder_resources});
  tx_queue.append_control() = wire::management_packet(queue_pair.attributes.path, mad);
  std::memcpy(tx_queue.attach_payload(mad.size()), mad.data(), mad.size());
}

Greeting::Greeting(QueuePair& queue_pair, const Route& route, uint32_t own_features)
    : queue_pair_(queue_pair),
      tx_queue_(queue_pair.device.tx_queues[route.tx_queue]),
      own_features_(own_features),
      peer_features_(route.peer_features),
      // Holding a peer's state is the peer's to ask for, so alone it is no reason to speak.
      open_(!peer_features_ && (own_features & ~wire::kHoldsPeerState) != 0),
      wait_(2 * route.round_trip) {
  if (open_) say_hello(false);
}

void Greeting::say_hello(bool is_answer) { send_hello(queue_pair_, tx_queue_, own_features_, is_answer); }

void Greeting::handle_hello(const wire::Hello& hello) {
  if (!peer_features_) peer_features_ = hello.features;
  open_ = false;
  if (!hello.is_answer) say_hello(true);
}

Time Greeting::note_traffic(Time now) {
  if (retry_at_ == kNever) retry_at_ = now + wait_;
  return open_ ? retry_at_ : kNever;
}

Time Greeting::retry(Time now) {
  if (!open_) return kNever;
  if (retries_ < kMaxHelloRetries) {
    ++retries_;
    wait_ *= 2;
  } else {
    const Attributes& attributes = queue_pair_.attributes;
    switch (queue_pair_.device.host.judge_silence(attributes.path, attributes.destination_qp, repeated_at_,
                                                  repeated_at_)) {
      case PeerSilence::kBehind: return retry_at_ = judge_again_at(repeated_at_, now);
      case PeerSilence::kOverrun: break;
      case PeerSilence::kUnexplained: open_ = false; return kNever;
    }
  }
  say_hello(false);
  repeated_at_ = now;
  return retry_at_ = now + wait_;
}

}  // namespace verbena::engine
