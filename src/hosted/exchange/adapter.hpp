#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/engine/config.hpp"
#include "core/engine/congestion/config.hpp"
#include "core/engine/counters.hpp"
#include "core/wire/telemetry.hpp"
#include "sim/host/paths.hpp"
#include "sim/model/programs.hpp"

// What passes between the NIC in a process and its host in the simulator.
namespace verbena::hosted {

using sim::kEndOfTime;
using sim::Picoseconds;

/// The top byte of a program's queue-pair numbers. Those of a host's own traffic lie below.
inline constexpr uint32_t kFirstSlot = 128;
inline constexpr uint32_t kLastSlot = 254;
inline constexpr unsigned kSlotShift = 16;

/// Something that arrives or leaves. Its telemetry and payload follow it in the mailbox, where the pointers
/// of `packet` only say whether they are there.
struct alignas(16) Record {
  enum class Kind : uint8_t { kPacket, kPause, kResume, kTimeout, kSample };

  Picoseconds time = 0;
  Kind kind = Kind::kPacket;
  uint32_t tx_queue = 0;  ///< That a packet leaves by, or whose priority is paused.
  wire::Packet packet;

  size_t telemetry_bytes() const { return packet.telemetry != nullptr ? sizeof(wire::Telemetry) : 0; }
  size_t bytes() const {
    const size_t extra = telemetry_bytes() + (packet.payload != nullptr ? packet.length : 0);
    return sizeof(Record) + (extra + alignof(Record) - 1) / alignof(Record) * alignof(Record);
  }
  std::byte* payload() { return reinterpret_cast<std::byte*>(this + 1) + telemetry_bytes(); }

  /// With pointers that are right in this process.
  wire::Packet unpack() {
    wire::Packet whole = packet;
    if (whole.telemetry != nullptr) whole.telemetry = reinterpret_cast<const wire::Telemetry*>(this + 1);
    if (whole.payload != nullptr) whole.payload = payload();
    return whole;
  }
};

/// The records of one turn. A window is short enough for them to fit.
class Mailbox {
 public:
  static constexpr size_t kBytes = 64 << 20;

  Mailbox() {}  // NOLINT(modernize-use-equals-default): that would touch every page.

  /// Writes all but the payload. Null if there is no room.
  Record* prepare(const Record& record) {
    if (record.bytes() > kBytes - end_) return nullptr;
    auto* copy = new (&bytes_[end_]) Record(record);
    if (record.packet.telemetry != nullptr) new (copy + 1) wire::Telemetry(*record.packet.telemetry);
    return copy;
  }
  void commit(const Record& record) { end_ += record.bytes(); }

  /// Null if it is empty. The record stays in place until the next turn.
  Record* front() { return begin_ < end_ ? reinterpret_cast<Record*>(&bytes_[begin_]) : nullptr; }
  void pop() { begin_ += front()->bytes(); }
  void clear() { begin_ = end_ = 0; }

 private:
  size_t begin_ = 0;
  size_t end_ = 0;
  alignas(Record) std::array<std::byte, kBytes> bytes_;
};

/// A congestion::Config, without its pointers.
struct CongestionImage {
  static CongestionImage of(engine::congestion::Config config);
  engine::congestion::Config restore() const;

  size_t algorithm = 0;
  Rate min_rate;
  bool pace = false;
  bool scale_window = false;
  std::array<uint64_t, 64> values{};  ///< Of its keys.
};

/// What a process learns when it opens the device.
struct DeviceSettings {
  engine::NicConfig nic;
  CongestionImage congestion;
  std::optional<sim::FrameSizes> sizes;
  sim::PrioritySet strict = 0;
  uint32_t pausable_tx_queues = 0;
  uint32_t concurrent_misses = 0;
  uint32_t port_count = 0;
  Picoseconds trace_interval = 0;  ///< 0: queue pairs are not traced.
};

/// One of the host's ports at the start of a turn.
struct PortState {
  sim::Serializer serializer;
  Picoseconds free_at = 0;  ///< It has sent by then what this process has given it so far.
  sim::PrioritySet paused = 0;
};

/// The arguments and results of the requests that concern the device.
struct DeviceRequest {
  wire::Path path;
  uint64_t number = 0;  ///< A queue pair, a service or a slot.
  engine::Route route;
  engine::congestion::Context context;
  std::optional<uint64_t> result;
};

struct AdapterExchange {
  DeviceSettings settings;
  DeviceRequest request;
  std::array<PortState, sim::kMaxProgramPorts> ports;
  Mailbox arrivals;
  Mailbox departures;
};

}  // namespace verbena::hosted
