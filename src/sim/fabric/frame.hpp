#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/wire/packet.hpp"
#include "core/wire/telemetry.hpp"
#include "sim/fabric/clock.hpp"

namespace verbena::sim {

/// The ports by which the next switches will send a frame, looked up once for a connection. A switch that
/// finds it empty looks up the rest.
class SourceRoute {
 public:
  static constexpr uint32_t kMaxHops = 5;
  /// A port with this index, or a higher one, does not fit.
  static constexpr uint32_t kPortLimit = 0xfff;

  bool empty() const { return hops_ == 0; }
  void set(uint32_t hop, uint32_t port_index) { hops_ |= uint64_t{port_index + 1} << hop * kBits; }
  uint32_t take_next() {
    const uint32_t port_index = (hops_ & kPortLimit) - 1;
    hops_ >>= kBits;
    return port_index;
  }

 private:
  static constexpr uint32_t kBits = 12;

  uint64_t hops_ = 0;
};

/// What a frame carries. Switches seldom look at it, so it stays in one place.
struct alignas(64) PacketBuffer {
  wire::Packet packet;  ///< Its pointers lead to the two members below.
  std::unique_ptr<wire::Telemetry> telemetry;
  std::unique_ptr<std::vector<std::byte>> payload;
  uint16_t destination_port = 0;
};

/// A packet or a PFC frame in the fabric. It is copied from queue to queue, so each is read in one sweep.
struct Frame {
  static constexpr uint16_t kNoEntry = UINT16_MAX;
  enum Flag : uint8_t { kMarked = 1, kCollectsTelemetry = 2, kPause = 4 };

  Picoseconds time = 0;  ///< Of its arrival.
  SourceRoute source_route;
  PacketBuffer* buffer = nullptr;  ///< Null in a PFC frame, which resumes its priority unless it has kPause.
  uint32_t bytes = 0;
  uint16_t entry = kNoEntry;  ///< The index of the port at which it arrives.
  uint8_t priority = 0;
  uint8_t flags = 0;
};

static_assert(sizeof(Frame) == 32);

}  // namespace verbena::sim
