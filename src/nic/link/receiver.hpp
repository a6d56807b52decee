#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/wire/packet.hpp"

namespace verbena::nic::link {

/// Memory that a queue pair's peer may WRITE to at this moment.
struct Writable {
  uint64_t address = 0;  ///< As packets name it.
  uint64_t length = 0;
  uint64_t location = 0;  ///< In this process.
  wire::Psn next_psn;     ///< What the queue pair expects.

  bool contains(uint64_t first, uint64_t bytes) const {
    return first - address <= length && bytes <= length - (first - address);
  }
  uint64_t location_of(uint64_t named) const { return location + (named - address); }
};

/// Who reads the rings. Unless it is a poller, the next WRITE would wait, so its sender is asked to place it.
enum class Reader : uint8_t { kPolling, kPosting, kWoken };

/// Whoever owns a port.
class Receiver {
 public:
  /// A well-formed packet or burst. It may send from here.
  virtual void handle_packet(const wire::Packet& packet) = 0;
  /// Lets shared-memory peers place WRITEs themselves. Call Port::revoke_writes before an answer goes stale.
  virtual std::optional<Writable> find_writable(wire::Qpn /*queue_pair*/, wire::Key /*key*/) { return {}; }
  /// Whether the payload of each long RC WRITE that it sends stays in place until that is acknowledged, or
  /// until it calls Port::recall_loans.
  virtual bool lends_payloads() const { return false; }
  /// Whether handle_packet() takes trains too: see wire/train.hpp.
  virtual bool takes_trains() const { return false; }
  /// A JSON object for `verbena stat`.
  virtual std::string describe() { return {}; }
  /// Why packets to some peer will be lost. Said once for each cause and peer.
  virtual void explain(std::string_view /*cause*/) {}

 protected:
  ~Receiver() = default;
};

}  // namespace verbena::nic::link
