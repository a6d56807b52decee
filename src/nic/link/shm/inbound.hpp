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
  /// `features` are those of ReaderFeature that this process would take.
  Inbound(os::Descriptor socket, uint32_t features) : socket_(std::move(socket)), features_(features) {}

  const os::Descriptor& socket() const { return socket_; }
  bool has_ring() const { return reader_.has_value(); }
  bool has_packets() const { return reader_ && reader_->has_record(); }
  bool corrupt() const { return reader_ && reader_->corrupt(); }
  /// A peer's last packets still count after it has gone.
  bool finished() const { return (hung_up_ && !has_packets()) || corrupt(); }

  /// Takes the caller's errand if it has come. The failures are those of receive_errand.
  Result<> take_errand(Receiver& owner);
  /// Hands over a bounded batch.
  void receive(Receiver& receiver, Reader reader);
  void revoke_grant();
  /// Whether the writer should ring the doorbell for its next packet.
  void set_sleeping(bool sleeping);

  void handle_input() override;

 private:
  void grant_next_write(const wire::Packet& write, Receiver& receiver, Reader reader);
  void handle_write(const wire::Packet& burst, Receiver& receiver, Reader reader);
  /// False if some of it was lost.
  bool fetch_loan(wire::Packet& burst, Receiver& receiver);
  /// Gives how many of its packets are dealt with. The rest go through the ring.
  uint32_t fetch_into_place(const wire::Packet& burst, Receiver& receiver);
  bool fetch(uint32_t offset, std::span<std::byte> target);
  bool can_read_writer() const;
  Result<> attach(const os::Descriptor& file);

  std::optional<RingReader> reader_;
  RingMemory* memory_ = nullptr;
  os::Descriptor socket_;
  os::Mapping mapping_;
  Borrower borrower_;
  pid_t writer_ = 0;
  uint32_t features_;
  bool hung_up_ = false;
  bool granted_ = false;
};

}  // namespace verbena::nic::link::shm
