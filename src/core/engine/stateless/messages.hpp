#pragma once

#include <cstdint>

#include "core/engine/placement.hpp"
#include "core/engine/stateless/tokens.hpp"

// Turns requests into control messages and back, the same way at both ends.
namespace verbena::engine::stateless {

inline constexpr uint64_t kMaxLentReceives = 256;

constexpr bool is_send(Verb verb) {
  return verb == Verb::kSend || verb == Verb::kSendImmediate || verb == Verb::kSendInvalidate;
}

/// Without a body.
Message message_for(Kind kind, const Work& work);

Outcome run_atomic_message(const QueuePair& queue_pair, const Message& message, uint64_t& original);

/// The status in a receipt, if it is one that a peer can cause.
Status reported_status(uint8_t failure);

}  // namespace verbena::engine::stateless
