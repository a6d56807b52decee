#pragma once

#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <unordered_map>

#include "core/base/random.hpp"
#include "core/base/result.hpp"
#include "core/cm/state_machine.hpp"

namespace verbena::cm {

/// The InfiniBand communication manager, with no clock, socket or queue pair of its own. It finds the
/// StateMachine that each call, message and deadline is for.
///
/// After any call, drain poll_event() and poll_transmission(), and wake again at next_deadline(). An id from
/// connect(), look_up() or a kRequest event stays valid until it is given to release(), turn_away() or
/// forget(). A call that the connection's state does not allow is refused with EINVAL.
class Manager {
 public:
  explicit Manager(const ManagerConfig& config) : config_(config), random_(config.seed) {}
  Manager(const Manager&) = delete;
  Manager& operator=(const Manager&) = delete;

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
  size_t connection_count() const { return machines_.size(); }

 private:
  /// A passive end by its peer's address, its peer's id, and whether it is a lookup.
  using PeerKey = std::tuple<wire::Address, CommunicationId, bool>;

  class Step;

  Result<CommunicationId> start(Connection connection, PrivateData data, Time now);
  /// Chooses its id and its starting PSN.
  CommunicationId add(Connection connection);
  std::optional<CommunicationId> receiver_of(const wire::Address& peer, const Message& message) const;
  void unlist_passive_end(const Connection& connection);

  ManagerConfig config_;
  Random random_;
  Outbox outbox_;
  std::unordered_map<CommunicationId, StateMachine> machines_;
  std::map<PeerKey, CommunicationId> passive_ends_;
  std::set<std::pair<Time, CommunicationId>> timers_;
};

}  // namespace verbena::cm
