#pragma once

#include <map>
#include <memory>
#include <vector>

#include "nic/link/receiver.hpp"
#include "os/poller.hpp"

namespace verbena::nic::link {

class Port;

/// Tells a peer on this host that has not run from a queue pair that will never answer.
///
/// A NIC answers whatever its host is doing, and a process cannot. So at a time-out we ask the peer's
/// process, past the links and their faults, to catch up: to read all that has come, give each of its queue
/// pairs a turn, and then say so. Only a silence that outlasts this uses up a retry.
class Liveness final : os::Watcher {
 public:
  /// `poller` must outlive it.
  static Result<std::unique_ptr<Liveness>> open(Port& port, Receiver& owner, os::Poller& poller);
  Liveness(Port& port, Receiver& owner, os::Descriptor socket)
      : port_(port), owner_(owner), socket_(std::move(socket)) {}

  /// See Host::judge_silence.
  engine::PeerSilence judge(const wire::Address& address, uint8_t slot, Time sent_at, Time quiet_since,
                            Time now);

  /// Hands the port's owner all that has come, if a message has, and sends the answers that are due.
  void advance(Time now) {
    if (!heard_.empty()) handle_heard(now);
    if (!owed_.empty()) answer_owed();
  }

 private:
  enum class Kind : uint16_t { kQuestion, kAnswer };
  struct Message {
    Time asked_at;
    uint32_t overruns;  ///< Of an answer: the packets between the two that its sender has had to drop.
    uint8_t slot;       ///< Its sender's.
    uint8_t reserved;
    Kind kind;
  };
  struct Peer {
    Time asked_at;
    Time caught_up_to;  ///< It has dealt with all that left before this.
    Time overrun_at;    ///< When `overruns` was last seen to grow.
    uint32_t overruns = 0;
  };

  void handle_input() override;
  void handle_heard(Time now);
  void answer_owed();
  /// False if nobody has the slot.
  bool send(uint8_t slot, const Message& message) const;

  Port& port_;
  Receiver& owner_;
  os::Descriptor socket_;
  std::map<uint8_t, Peer> peers_;
  std::vector<Message> heard_;
  std::map<uint8_t, Time> owed_;  ///< Questions by slot, while their transmit queues have their round.
};

}  // namespace verbena::nic::link
