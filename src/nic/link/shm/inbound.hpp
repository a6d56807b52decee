#pragma once

#include <optional>

#include "nic/link/receiver.hpp"
#include "nic/link/shm/ring.hpp"
#include "os/descriptor.hpp"
#include "os/mapping.hpp"
#include "os/poller.hpp"

namespace verbena::nic::link::shm {

/// A process that has called this one, and its ring once that has come.
class Inbound final : public os::Watcher {
 public:
  explicit Inbound(os::Descriptor socket) : socket_(std::move(socket)) {}

  const os::Descriptor& socket() const { return socket_; }
  bool has_ring() const { return reader_.has_value(); }
  bool has_packets() const { return reader_ && reader_->has_packet(); }
  bool corrupt() const { return reader_ && reader_->corrupt(); }
  /// A peer's last packets still count after it has gone.
  bool finished() const { return (hung_up_ && !has_packets()) || corrupt(); }

  /// Takes the caller's errand if it has come. The failures are those of receive_errand.
  Result<> take_errand(Receiver& owner);
  /// Hands over a bounded batch.
  void receive(Receiver& receiver);
  /// Whether the writer should ring the doorbell for its next packet.
  void set_sleeping(bool sleeping);

  void handle_input() override;

 private:
  Result<> attach(const os::Descriptor& file);

  std::optional<RingReader> reader_;
  RingMemory* memory_ = nullptr;
  os::Descriptor socket_;
  os::Mapping mapping_;
  bool hung_up_ = false;
};

}  // namespace verbena::nic::link::shm
