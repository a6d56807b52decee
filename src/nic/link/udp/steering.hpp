#pragma once

#include <cstdint>
#include <vector>

#include "core/base/time.hpp"
#include "core/wire/packet.hpp"
#include "nic/link/notices.hpp"

namespace verbena::nic::link::udp {

/// The slot of the process that a packet is for. 0 if it does not say, as a connection request does not.
uint8_t addressed_slot(const wire::Packet& packet);

/// Has the kernel deliver each packet at a shared address to the process that it is for.
///
/// The sockets of an SO_REUSEPORT group stand in an array, and a classic BPF program picks a place in it.
/// Nothing tells a socket its place, and the last one moves when another closes. So each process posts its
/// slot and place on the notice table, and whoever doubts them takes a census: one probe to each place. A
/// process that learns a new place from its probe posts it, and installs a program made from the notice
/// table.
class Steering {
 public:
  Steering(int socket, const wire::Address& address, uint8_t slot, Notices& notices);
  ~Steering();
  Steering(const Steering&) = delete;
  Steering& operator=(const Steering&) = delete;

  /// A probe is an empty datagram for a queue pair in slot 255, which no process has.
  static bool is_probe(const wire::Packet& packet) { return raw(packet.destination_qp) >> 8 == kProbePrefix; }
  void handle_probe(const wire::Packet& probe);
  /// A packet for another process came here.
  void handle_stray() { doubted_ = true; }

  /// Whether to call review(), which is rate-limited by this.
  bool is_review_due(Time now) const { return now >= (doubted_ ? earliest_review_ : next_review_); }
  /// The probes to send, if there is cause for a census.
  std::vector<wire::Packet> review(Time now);

  /// In a forked child: the notice is the parent's.
  void abandon() { notices_ = nullptr; }

 private:
  static constexpr uint32_t kProbePrefix = 0xff00;
  static constexpr uint8_t kUnknownPlace = 0xff;

  struct Member {
    uint8_t slot;
    uint8_t place;
    bool operator==(const Member&) const = default;
  };

  std::vector<Member> read_members() const;
  void move_to(uint8_t place);
  void install_program() const;
  void attach_program(const std::vector<Member>& members) const;

  int socket_;
  wire::Address address_;
  Notices* notices_;
  Notices::Topic topic_;
  Member self_;
  std::vector<Member> members_;
  bool doubted_ = true;
  Time earliest_review_{};
  Time next_review_{};
};

}  // namespace verbena::nic::link::udp
