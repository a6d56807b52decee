#pragma once

#include <span>

#include "core/channel/credits.hpp"
#include "core/channel/egress.hpp"

namespace verbena::channel {

/// What the channels of one connection share while they receive.
struct SharedIngress {
  CreditPool& pool;
  Driver& driver;
  ControlQueue& control;
  uint32_t max_message_bytes;
};

/// The receiving half of a channel: checks what the peer sends against its credit, and delivers it.
/// A failure names what the peer did wrong.
class Ingress {
 public:
  Ingress(SharedIngress& shared, CreditPeer& peer, ChannelId channel);
  ~Ingress() { shared_.pool.close(account_); }
  Ingress(const Ingress&) = delete;
  Ingress& operator=(const Ingress&) = delete;

  /// The driver's name for the channel. Null once either side has closed it.
  void* owner = nullptr;

  bool closed_here() const { return closed_here_; }
  bool closed_by_peer() const { return closed_by_peer_; }
  bool has_unhandled() const { return !closed_here_ && account_.unhandled() != 0; }

  Result<> handle_data(std::span<const std::byte> payload);
  Result<> handle_offer(uint32_t size);
  Result<> handle_written();
  Result<> handle_demand(const Record& record);
  Result<> handle_close();

  /// The application is done with a message.
  void handled(uint32_t message_bytes) { shared_.pool.handle(account_, cost_of(message_bytes)); }
  /// Nothing more is delivered, and what was counts as handled.
  void close();
  /// Gives back the buffers of the messages that were under way.
  void abandon();

 private:
  SharedIngress& shared_;
  Account account_;
  Ring<RendezvousBuffer> placed_;
  bool closed_here_ = false;
  bool closed_by_peer_ = false;
};

}  // namespace verbena::channel
