#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "core/wire/framing.hpp"
#include "core/wire/icrc.hpp"
#include "nic/link/counters.hpp"

namespace verbena::nic::link::udp {

/// Where a packet leaves, and its path as the kernel will write it.
struct Exit {
  int socket = -1;
  uint32_t interface_index = 0;
  wire::Path path;
};

/// Encoded packets on their way to the kernel.
///
/// Consecutive packets for one process form a run, which crosses the kernel as one datagram (GSO). All of a
/// run's packets but the last have one size, and the kernel numbers them from 0, as their ICRCs expect.
///
///   | WRITE FIRST | MIDDLE || MIDDLE | MIDDLE | ... | LAST || SEND | SEND | ACK |
class Batch {
 public:
  Batch(bool segmentation, Counters& counters);

  /// Encodes a packet or burst. False, with nothing added, if its payload cannot be read.
  bool add(const wire::Packet& burst, const Exit& exit);
  void flush();
  bool empty() const { return run_count_ == 0; }

  /// The most that one add() takes.
  static constexpr uint32_t kMaxBurstPackets = 256;
  static constexpr uint32_t kMaxBurstBytes = 128 << 10;

 private:
  static constexpr uint32_t kMaxRuns = kMaxBurstPackets;
  static constexpr uint32_t kBufferBytes = 2 * kMaxBurstBytes;

  struct Run {
    Exit exit;
    uint32_t offset;
    uint32_t bytes;
    uint32_t segment_bytes;
    uint16_t packets;
    uint8_t slot;  ///< The kernel steers a whole run by its first packet.
  };
  struct Message;

  /// It may fault on the payload.
  void append(const wire::Packet& packet, const Exit& exit, uint8_t slot);
  /// Takes back all but the first `bytes`, which end with a packet.
  void truncate(uint32_t bytes);
  /// Counts the next `bytes` of the buffer into the last run, or into a new one.
  Run& extend_run(const Exit& exit, uint8_t slot, uint32_t bytes);
  /// Sends runs that leave by one socket. Returns how many are dealt with, which is at least one.
  uint32_t transmit(std::span<const Run> runs);
  void transmit_unsegmented(const Run& run);

  bool segmentation_;
  Counters& counters_;
  wire::Icrc icrc_;
  std::unique_ptr<std::byte[]> buffer_;
  uint32_t used_ = 0;
  uint32_t run_count_ = 0;
  std::array<Run, kMaxRuns> runs_{};
};

}  // namespace verbena::nic::link::udp
