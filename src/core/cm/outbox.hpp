#pragma once

#include <deque>

#include "core/cm/message.hpp"

namespace verbena::cm {

enum class EventType : uint8_t {
  kRequest,  ///< A new connection or lookup: accept(), reject(), turn_away() or forget() it.
  kReply,    ///< confirm() or reject() it. The reply to a lookup, good or bad, needs neither.
  kEstablished,
  kRejected,
  kUnreachable,
  kDisconnected,  ///< If the peer began it, disconnect() sends the reply.
  kDisconnectTimedOut,
  kTimeWaitOver,  ///< Only for a connection that had been established.
};

struct Event {
  EventType type{};
  CommunicationId id{};
  Message message;  ///< The one that caused it, if any.
};

struct Transmission {
  wire::Path path;
  Message message;
};

/// What the connections have to say, to their user and to their peers.
struct Outbox {
  std::deque<Event> events;
  std::deque<Transmission> transmissions;
};

}  // namespace verbena::cm
