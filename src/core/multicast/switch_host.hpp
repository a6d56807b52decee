#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "core/multicast/leg.hpp"

namespace verbena::multicast {

/// A control connection. The driver numbers them, and never uses a number twice.
enum class ClientId : uint32_t {};

struct PeerRoute {
  uint32_t port = 0;
  /// The peer's wire::Feature bits, if the link knows them. Otherwise hellos are exchanged.
  std::optional<uint32_t> features;
  /// As in engine::TxQueueConfig: what the way to the peer holds, and what each packet takes besides its
  /// payload.
  uint64_t window_bytes = 0;
  uint32_t packet_overhead = 0;
};

/// What a Switch needs from the world. None of these may call the Switch back.
class SwitchHost : public PacketOutput {
 public:
  virtual PeerRoute route(wire::Qpn local, const wire::Path& path, wire::Qpn remote) = 0;
  virtual void send_control(ClientId client, std::span<const std::byte> bytes) = 0;
  /// Closes the connection after what was sent on it. The Switch has forgotten the client.
  virtual void disconnect(ClientId client) = 0;
  /// Live, these must be unpredictable.
  virtual void fill_random(std::span<std::byte> bytes) = 0;
  /// One line for the operator.
  virtual void log(std::string_view /*line*/) {}

 protected:
  ~SwitchHost() = default;
};

}  // namespace verbena::multicast
