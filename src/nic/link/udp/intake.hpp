#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "core/wire/icrc.hpp"
#include "nic/link/counters.hpp"

namespace verbena::nic::link::udp {

/// Reads one datagram at a time, which is many packets where the kernel has kept or put them together (GRO).
/// It has one buffer, which so stays in the cache.
class Intake {
 public:
  explicit Intake(Counters& counters);

  /// From a socket that is bound to `address`, with the flags of recvmsg. False if nothing waits.
  bool read(int socket, const wire::Address& address, int flags = 0);
  /// The datagram's next packet, or null. Those that are malformed or corrupt are counted and skipped.
  /// It lasts until the next call.
  wire::Packet* next();

 private:
  static constexpr size_t kBufferBytes = 64 << 10;

  Counters& counters_;
  std::unique_ptr<std::byte[]> buffer_;
  std::span<std::byte> unread_;
  size_t segment_bytes_ = 0;
  uint16_t identification_ = 0;  ///< What the next packet's probably is.
  wire::Icrc icrc_;
  wire::Packet packet_;
};

}  // namespace verbena::nic::link::udp
