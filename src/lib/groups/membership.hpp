#pragma once

#include <functional>
#include <optional>
#include <verbena/groups.hpp>

#include "lib/groups/control_connection.hpp"
#include "lib/groups/group_queue_pair.hpp"

namespace verbena::lib {

/// What the sender and a member share: joining, connecting, waiting and leaving. Failures are raised.
class Membership {
 public:
  Membership(const Membership&) = delete;
  Membership& operator=(const Membership&) = delete;

  /// Leaves, unless it has already.
  void leave(const multicast::control::Leave& how);

 protected:
  Membership(const GroupOptions& options, std::span<std::byte> memory, bool as_sender);
  ~Membership();

  /// False if the switch should not have said this.
  virtual bool handle_message(const multicast::control::Message& message) = 0;
  virtual void handle_completion(const ibv_wc& completion) = 0;

  /// Handles what happens until `done`. False if the deadline came first.
  bool run_until(const std::function<bool()>& done, Time deadline);
  bool is_connected() const { return connected_; }
  bool has_left() const { return !queue_pair_; }
  /// Both raise the error that ended the membership, if it has ended.
  GroupQueuePair& queue_pair();
  void tell(const multicast::control::Message& message);
  /// Leaves as a failure, and raises it.
  [[noreturn]] void give_up(const Error& error);
  template <typename T>
  T or_give_up(Result<T> result) {
    if (!result) give_up(result.error());
    if constexpr (!std::is_void_v<T>) return std::move(*result);
  }
  void raise_any_failure() const;

 private:
  template <typename Expected>
  Expected await();
  void join(const GroupOptions& options);
  /// False if nothing had happened.
  bool handle_next();
  void dispatch(const multicast::control::Message& message);
  Error explain(const ibv_wc& completion) const;

  wire::Address switch_address_;
  std::optional<GroupQueuePair> queue_pair_;
  ControlConnection control_;
  bool connected_ = false;
  std::optional<Error> failure_;
};

}  // namespace verbena::lib
