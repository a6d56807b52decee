#pragma once

#include "core/engine/config.hpp"
#include "core/engine/host.hpp"

namespace verbena::hosted {

/// A simulated host's port, for a program of ours that makes its own packets. It takes the device's place.
class PacketPort {
 public:
  /// The queue-pair numbers that are the program's own, the MTU, and the host's kind of recovery.
  virtual const engine::NicConfig& config() const = 0;
  virtual wire::Address address() const = 0;
  virtual engine::Route route(const wire::Path& path) = 0;

  /// Readable while packets wait.
  virtual int descriptor() const = 0;
  /// Null if none does. It lasts until the next call.
  virtual const wire::Packet* receive() = 0;
  /// Takes as long as the one packet takes on the link.
  virtual void send(const wire::Packet& packet, engine::TxQueueId tx_queue) = 0;

 protected:
  ~PacketPort() = default;
};

/// Only the library of simulated hosts exports it. It gives null if the host has no slot left.
using OpenPacketPort = PacketPort*();
inline constexpr const char* kOpenPacketPortName = "verbena_open_packet_port";

}  // namespace verbena::hosted
