#pragma once

#include <optional>
#include <string>

#include "core/base/time.hpp"
#include "core/multicast/control.hpp"
#include "core/wire/socket_address.hpp"
#include "os/descriptor.hpp"

namespace verbena::lib {

/// A client's control connection to the switch.
class ControlConnection {
 public:
  /// Tries for as long as `patience`, which is also how long the switch may later be silent.
  static Result<ControlConnection> connect(const wire::Address& from, const wire::SocketAddress& to,
                                           Duration patience);

  /// "the switch at ADDRESS:PORT".
  const std::string& name() const { return name_; }
  /// A failure shows in next(), after whatever the switch said last.
  void send(const multicast::control::Message& message);
  /// Gives what had arrived by the last sleep(). Fails if the connection broke, or a ping has gone
  /// unanswered.
  Result<std::optional<multicast::control::Message>> next();
  /// Sleeps until this or the `other` descriptor has input, a ping is due, or the deadline comes.
  /// True if the other has.
  bool sleep(int other, Time deadline);
  /// Says the last word, and gives the switch a moment to read it.
  void close(const multicast::control::Leave& how);

 private:
  /// False if nothing waits.
  Result<bool> read_some();
  Time next_ping() const;

  os::Descriptor socket_;
  std::string name_;
  Duration patience_{};
  multicast::control::Decoder decoder_;
  Time heard_at_{};
  Time answer_due_ = kNever;
  bool readable_ = false;
  bool welcomed_ = false;
};

}  // namespace verbena::lib
