#pragma once

#include <array>
#include <memory>
#include <vector>

#include "nic/link/rendezvous.hpp"
#include "nic/link/shm/inbound.hpp"
#include "nic/link/shm/outbound.hpp"

namespace verbena::nic::link::shm {

/// The rings to and from this user's other processes in this network namespace, and to this one itself.
class ShmLink final : os::Watcher {
 public:
  /// `owner` describes the process and hears of trouble.
  static Result<std::unique_ptr<ShmLink>> open(Counters& counters, Receiver& owner);
  ShmLink(Listener listener, os::Poller poller, Counters& counters, Receiver& owner);

  uint8_t slot() const { return listener_.slot; }
  uid_t user() const { return listener_.user; }
  /// Before the first outbound().
  void set_detour(Detour& detour);
  Outbound& outbound(uint8_t slot);
  uint32_t overruns(uint8_t slot) const {
    return outbound_by_slot_[slot] != nullptr ? outbound_by_slot_[slot]->overruns() : 0;
  }
  /// What is added to it is served too.
  os::Poller& poller() { return poller_; }

  /// A bounded batch from each ring. True if there was anything.
  bool receive(Receiver& receiver) {
    bool any = false;
    for (const auto& inbound : inbound_) {
      if (!inbound->has_packets()) continue;
      inbound->receive(receiver);
      any = true;
    }
    return any;
  }

  void await_packets() const {
    constexpr size_t kLooks = 128;
    for (size_t looks = 0; looks < kLooks; looks += inbound_.size() + inbound_.empty() * kLooks) {
      for (const auto& inbound : inbound_) {
        if (inbound->has_packets()) return;
      }
    }
  }

  /// Readable when serve() has work: a new peer, a doorbell or a peer that has gone.
  int descriptor() const { return poller_.descriptor(); }
  /// False if it had to leave a peer waiting for want of descriptors, and so is still readable.
  bool serve();
  /// Whether peers should ring the doorbell when they write, or make room in a full ring.
  void set_sleeping(bool sleeping);
  void handle_timers(Time now);
  Time next_deadline() const;

 private:
  void handle_input() override;
  void keep_spare();
  void note_failure(const Error& error);

  std::vector<std::unique_ptr<Inbound>> inbound_;
  std::vector<std::unique_ptr<Outbound>> outbound_;
  std::array<Outbound*, 256> outbound_by_slot_{};
  Listener listener_;
  os::Poller poller_;
  Counters& counters_;
  Receiver& owner_;
  Detour* detour_ = nullptr;
  /// Given up to accept a caller when there is no other descriptor, so that it can be sent to UDP.
  os::Descriptor spare_;
  bool starved_ = false;
  int explained_ = 0;
};

}  // namespace verbena::nic::link::shm
