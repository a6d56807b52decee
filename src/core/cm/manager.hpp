#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <tuple>
#include <unordered_map>

#include "core/base/random.hpp"
#include "core/base/result.hpp"
#include "core/cm/connection.hpp"

namespace verbena::cm {

struct ManagerConfig {
  uint8_t process = 1;  ///< The top byte of this manager's communication ids.
  uint64_t guid = 0;
  uint64_t seed = 0;
  /// An unanswered message is resent after this, then at doubling intervals up to the longest.
  Duration first_resend = std::chrono::milliseconds(60);
  Duration longest_resend = std::chrono::seconds(2);
  Duration give_up_after = std::chrono::seconds(20);
  /// How long a request is resent although nothing listens. Programs such as perftest start to listen and to
  /// connect at the same moment, and count on the milliseconds that hardware takes to create a queue pair.
  Duration wait_for_listener = std::chrono::milliseconds(400);
  /// Longer than `longest_resend`, so that a request whose answer was lost is not taken for a new one.
  Duration time_wait = std::chrono::milliseconds(2500);
  size_t max_connections = 1 << 18;  ///< Requests beyond it are dropped.
};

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

/// The InfiniBand communication manager, with no clock, socket or queue pair of its own.
///
/// After any call, drain poll_event() and poll_transmission(), and wake again at next_deadline(). An id from
/// connect(), look_up() or a kRequest event stays valid until it is given to release(), turn_away() or
/// forget(). A call that the connection's state does not allow is refused with EINVAL.
class Manager {
 public:
  explicit Manager(const ManagerConfig& config) : config_(config), random_(config.seed) {}

  /// The manager chooses the offer's starting PSN, here and in accept().
  Result<CommunicationId> connect(const wire::Path& path, const Terms& terms, const Offer& offer,
                                  PrivateData data, Time now);
  Result<CommunicationId> look_up(const wire::Path& path, uint64_t service_id, PrivateData data, Time now);
  Result<> accept(CommunicationId id, const Offer& offer, PrivateData data, Time now);
  /// Answers a reply, once the active end's queue pair is ready.
  Result<> confirm(CommunicationId id, Time now);
  Result<> reject(CommunicationId id, RejectReason reason, PrivateData data, Time now);
  /// Data has arrived, so a passive end need not wait for the RTU. EISCONN if it already has it.
  Result<> establish(CommunicationId id, Time now);
  /// Starts a disconnect, or answers the peer's. In any other state it does nothing.
  void disconnect(CommunicationId id, Time now);
  /// Rejects or disconnects as the state asks. The id gets no more events.
  void release(CommunicationId id, Time now);
  /// Rejects a request that no program has seen, and keeps nothing of it.
  void turn_away(CommunicationId id, RejectReason reason, Time now);
  /// Drops a request unanswered, so that the peer tries again.
  void forget(CommunicationId id);

  /// Takes any message. `path` is the packet's: from the peer to us.
  void handle_message(const wire::Path& path, const Message& message, Time now);
  /// The peer's process has died. Acts as if it had released its end.
  void handle_peer_gone(CommunicationId id, Time now);
  void handle_timers(Time now);
  Time next_deadline() const { return timers_.empty() ? kNever : timers_.begin()->first; }

  std::optional<Event> poll_event();
  std::optional<Transmission> poll_transmission();

  const Connection* find(CommunicationId id) const;
  size_t connection_count() const { return connections_.size(); }

 private:
  /// A passive end by its peer's address, its peer's id, and whether it is a lookup.
  using PeerKey = std::tuple<wire::Address, CommunicationId, bool>;

  Connection& create(const wire::Path& path);
  Result<CommunicationId> start(Message request, Time now);
  Message message_for(const Connection& connection, Kind kind, PrivateData data = {}) const;
  void send(Connection& connection, Message message);
  void send_until_answered(Connection& connection, Message message, Time now);
  void repeat(const Connection& connection, Kind kind);
  void send_reject(Connection& connection, RejectReason reason, PrivateData data, Time now);
  void enter(Connection& connection, State state, Time now);
  void set_deadline(Connection& connection, Time deadline);
  void report(const Connection& connection, EventType type, const Message& message = {});
  void expire(Connection& connection, Time now);

  Connection* receiver_of(const wire::Address& peer, const Message& message);
  void handle_stray(const wire::Path& back, const Message& message, Time now);
  void handle_new_request(const wire::Path& back, const Message& request, Time now);
  void handle_repeated_request(const Connection& connection);
  void handle_reply(Connection& connection, const Message& reply, Time now);
  void handle_receipt(Connection& connection, const Message& receipt, Time now);
  void handle_reject(Connection& connection, const Message& rejection, Time now);
  void handle_disconnect_request(Connection& connection, const Message& request, Time now);
  void ask_for_time(const Connection& connection, Subject subject);

  ManagerConfig config_;
  Random random_;
  std::unordered_map<CommunicationId, Connection> connections_;
  std::map<PeerKey, CommunicationId> passive_ends_;
  std::set<std::pair<Time, CommunicationId>> timers_;
  std::deque<Event> events_;
  std::deque<Transmission> transmissions_;
};

}  // namespace verbena::cm
