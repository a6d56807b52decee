#pragma once

#include <optional>

#include "core/base/result.hpp"
#include "core/cm/connection.hpp"
#include "core/cm/outbox.hpp"
#include "core/cm/resend_timer.hpp"

namespace verbena::cm {

/// What one end of a connection does in each state, when its user calls, a message comes or time passes
/// (IBA 12.9.7). Manager describes the calls.
class StateMachine {
 public:
  StateMachine(Connection connection, const ManagerConfig& config, Outbox& outbox)
      : connection_(connection), config_(config), outbox_(outbox) {}

  const Connection& connection() const { return connection_; }
  /// Its user has gone and its peer needs nothing more.
  bool is_finished() const { return released_ && connection_.state == State::kClosed; }
  Time deadline() const { return resends_ ? resends_->deadline() : time_wait_ends_; }

  /// One of these two comes first.
  void send_request(PrivateData data, Time now);
  void take_request(const Message& request);

  Result<> accept(Offer offer, PrivateData data, Time now);
  Result<> confirm(Time now);
  Result<> reject(RejectReason reason, PrivateData data, Time now);
  Result<> establish(Time now);
  /// `transaction` is for a DREQ, if one is to be sent.
  void disconnect(uint64_t transaction, Time now);
  void release(uint64_t transaction, Time now);

  /// Whether a message that names this end comes from its peer, and is of its kind.
  bool takes(const wire::Address& sender, const Message& message) const;
  void handle_message(const Message& message, Time now);
  void handle_deadline(Time now);

 private:
  void handle_repeated_request();
  void handle_reply(const Message& reply, Time now);
  void handle_receipt(const Message& receipt, Time now);
  void handle_reject(const Message& rejection, Time now);
  void handle_disconnect_request(const Message& request, Time now);

  void enter(State state, Time now);
  void report(EventType type, const Message& message = {});
  Message message_of(Kind kind, PrivateData data = {}) const;
  void send(Message message);
  void repeat(Kind kind);
  void ask_for_time(Subject subject);

  Connection connection_;
  const ManagerConfig& config_;
  Outbox& outbox_;
  bool was_established_ = false;
  bool released_ = false;
  /// What to repeat when it goes unanswered, or when the peer repeats what it answered.
  std::optional<Message> last_sent_;
  std::optional<ResendTimer> resends_;  ///< While `last_sent_` awaits an answer.
  Time time_wait_ends_ = kNever;
  Time patient_until_{};  ///< Before this, a request that finds no listener is sent again.
};

/// EINVAL if a message of this kind cannot carry so much.
Result<> check_fit(Kind kind, const PrivateData& data);

/// If the sender of `message` waits for an answer from an end that is gone, tells it so.
void answer_stray(const wire::Path& back, const Message& message, Outbox& outbox);

}  // namespace verbena::cm
