#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/wire/packet.hpp"

namespace verbena::wire {

inline constexpr size_t kMadBytes = 256;
using Mad = std::array<std::byte, kMadBytes>;

/// Where a management datagram names its receiver: the top byte of a CM message's remote communication id,
/// and of a hello's target queue pair. Processes that share a port are told apart by it.
inline constexpr size_t kMadSteeringOffset = 28;

/// A datagram from QP1 to QP1 that borrows `mad`.
Packet management_packet(const Path& path, const Mad& mad);

enum Feature : uint32_t {
  kSelectiveRecovery = 1 << 0,
  kHoldsPeerState = 1 << 1,  ///< Can be the client of a stateless server.
  kWantsStateless = 1 << 2,  ///< Would be the stateless server.
  kSelectiveAcks = 1 << 3,   ///< Reports bitmaps in place of holes.
};

/// Offers extensions for one connection, as a vendor-class MAD that a foreign NIC ignores. A later version
/// may only add fields and features, so any version is understood.
struct Hello {
  static constexpr uint8_t kVersion = 1;

  Qpn sender{};
  Qpn target{};
  uint32_t features = 0;
  bool is_answer = false;
  /// How many READs and atomics the sender takes at once.
  std::optional<uint8_t> responder_resources;
};

Mad encode_hello(const Hello& hello);
/// Nothing if the packet is not a hello.
std::optional<Hello> decode_hello(const Packet& packet);

}  // namespace verbena::wire
