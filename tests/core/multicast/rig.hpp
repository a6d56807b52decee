#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "core/engine/completion_queue.hpp"
#include "core/multicast/burst_joiner.hpp"
#include "core/multicast/switch.hpp"
#include "support/network.hpp"

namespace verbena::multicast {

inline constexpr uint32_t kRigMtu = 256;
inline constexpr wire::Address kSwitchAddress = wire::Address::from_ipv4(0x0a0000fe);

struct PartySpec {
  bool as_sender = false;
  std::string group = "group";
  std::string secret;
  engine::NicConfig nic;
  uint32_t first_psn = 0;
  uint16_t mtu = kRigMtu;
  uint64_t address = 0x10000;  ///< Of its region, as packets name it.
  size_t length = 1 << 16;
  uint8_t timeout = 10;  ///< 4 ms.
  bool answers_connect = true;
};

/// A client of the switch: a real engine, its memory, and all that the switch has told it.
struct Party {
  PartySpec spec;
  ClientId id{};
  support::Node* node = nullptr;
  engine::CompletionQueue completions{1 << 16};
  engine::QueuePair* queue_pair = nullptr;
  std::vector<std::byte> memory;
  wire::Key key{};
  control::Decoder decoder;
  std::vector<control::Message> heard;
  bool disconnected = false;

  template <typename Message>
  std::vector<Message> all() const {
    std::vector<Message> found;
    for (const control::Message& message : heard) {
      if (const auto* body = std::get_if<Message>(&message)) found.push_back(*body);
    }
    return found;
  }
  /// Why the switch sent it away. Empty if it has not.
  std::string dismissal() const;
};

/// A Switch and its clients in virtual time. Control connections are instant and lose nothing.
class Rig final : SwitchHost {
 public:
  explicit Rig(uint64_t seed = 1, const SwitchConfig& config = {});
  ~Rig();
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;

  /// Connects, and asks to join.
  Party& join(const PartySpec& spec);
  void say(const Party& party, const control::Message& message) { say(party, control::encode(message)); }
  void say(const Party& party, std::span<const std::byte> bytes);
  void hang_up(const Party& party);

  /// WRITEs the sender's own bytes to the same offset of the group.
  void write(Party& sender, uint64_t offset, uint32_t length, std::optional<uint32_t> immediate = {});
  void post(Party& sender, engine::SendRequest request, uint64_t offset, uint32_t length);
  void post_receive(Party& member);

  /// Moves on to the next event, or a little way if there is none.
  void step();
  void run_for(Duration duration);

  support::Network network;
  Switch device;
  std::deque<Party> parties;
  /// May change or drop each packet that the switch sends.
  std::function<bool(wire::Packet&)> tamper;

 private:
  void send(const wire::Packet& packet, uint32_t port) override;
  PeerRoute route(wire::Qpn, const wire::Path&, wire::Qpn) override { return {}; }
  void send_control(ClientId client, std::span<const std::byte> bytes) override;
  void disconnect(ClientId client) override { parties[static_cast<size_t>(client)].disconnected = true; }
  void fill_random(std::span<std::byte> bytes) override;

  void deliver_control();
  void answer(Party& party, const control::Message& message);

  BurstJoiner joiner_{[this](const wire::Packet& burst) { device.handle_packet(burst, network.now()); }};
  Random random_;
  std::deque<ClientId> unread_;
};

}  // namespace verbena::multicast
