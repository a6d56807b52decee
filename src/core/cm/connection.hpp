#pragma once

#include "core/cm/message.hpp"

namespace verbena::cm {

//      active                          passive
//   kRequestSent    ---- REQ ---->  kRequestReceived
//   kReplyReceived  <--- REP -----  kReplySent
//   kEstablished    ---- RTU ---->  kEstablished
//   kDisconnectSent ---- DREQ --->  kDisconnectReceived     (either end may start)
//   kTimeWait       <--- DREP ----  kTimeWait
//   kClosed                         kClosed
//
// A REJ or a time-out leads from any state to kTimeWait, and so does the SIDR_REP that ends a lookup.
enum class State : uint8_t {
  kRequestSent,
  kRequestReceived,
  kReplySent,
  kReplyReceived,
  kEstablished,
  kDisconnectSent,
  kDisconnectReceived,
  kTimeWait,
  kClosed,
};

/// One end of a connection, or of the lookup of a datagram service.
struct Connection {
  CommunicationId id{};
  CommunicationId peer_id{};
  State state = State::kClosed;
  bool is_lookup = false;
  bool is_passive = false;
  wire::Path path;  ///< From this end to the peer.
  Terms terms;
  Offer local;
  Offer remote;
  uint64_t transaction = 0;

  /// The READs and atomics that this end must serve at once, and may ask for at once. The reply decides.
  uint8_t responder_resources() const {
    return has_replied() ? local.responder_resources : remote.initiator_depth;
  }
  uint8_t initiator_depth() const {
    return has_replied() ? local.initiator_depth : remote.responder_resources;
  }
  bool has_replied() const { return is_passive && state != State::kRequestReceived; }
  /// Whether both queue pairs are known, and the connection has not begun to end.
  bool is_open() const { return state >= State::kRequestReceived && state <= State::kEstablished; }
};

}  // namespace verbena::cm
