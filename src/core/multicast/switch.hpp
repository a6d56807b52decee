#pragma once

#include <chrono>
#include <map>
#include <string>
#include <unordered_map>

#include "core/multicast/group.hpp"
#include "core/wire/hello.hpp"

namespace verbena::multicast {

struct SwitchConfig {
  /// The queue-pair numbers that are the switch's own. Each client takes one.
  uint32_t first_qpn = 2;
  uint32_t qpn_count = 0x10000;
  uint32_t max_clients = 1000;
  uint32_t max_members = 256;  ///< Of one group.
  uint32_t mtu = 4096;         ///< Of its own port.
  bool selective = true;       ///< Offer selective recovery to each client.
  std::string secret;          ///< Empty admits anyone.
  /// How long a client may take to answer, on its control connection or as a member's NIC.
  Duration timeout = std::chrono::seconds(5);
};

/// A multicast switch whose groups set themselves up, with no clock, socket or thread of its own.
///
/// The driver reports what happens on control connections, hands over each packet for the switch's
/// queue-pair numbers or for QP1, and calls handle_timers() at next_deadline().
class Switch {
 public:
  Switch(SwitchConfig config, SwitchHost& host) : config_(std::move(config)), host_(host) {}

  /// `path` leads from the switch to the address that the connection came from. The client's RDMA traffic
  /// must use the same two addresses, so nobody can aim a group at a third party.
  void handle_connect(ClientId id, const wire::Path& path, Time now);
  void handle_control(ClientId id, std::span<const std::byte> bytes, Time now);
  void handle_disconnect(ClientId id);
  void handle_packet(const wire::Packet& packet, Time now);
  void handle_timers(Time now);
  Time next_deadline() const { return clients_.empty() ? kNever : next_check_; }

  const Counters& counters() const { return counters_; }

 private:
  Result<> handle_message(Client& client, const control::Message& message, Time now);
  Result<> check_join(const Client& client) const;
  Result<> join(Client& client);
  Result<wire::Qpn> free_qpn();
  Client* find_connected(wire::Qpn local);
  void handle_hello(const wire::Packet& packet);
  void send_hello(const Client& client, bool is_answer);
  /// Tells the client why it must go.
  void dismiss(Client& client, const std::string& reason);
  void remove(Client& client, const control::Leave& how);
  /// Forgets the clients that are gone, and the groups that are empty.
  void sweep();

  SwitchConfig config_;
  SwitchHost& host_;
  Counters counters_;
  std::map<ClientId, Client> clients_;
  std::map<std::string, Group> groups_;
  std::unordered_map<wire::Qpn, Client*> by_qpn_;
  uint32_t qpns_issued_ = 0;
  Time next_check_{};
};

}  // namespace verbena::multicast
