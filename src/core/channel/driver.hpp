#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/base/result.hpp"
#include "core/channel/fair_queue.hpp"
#include "core/channel/frame.hpp"

// What channels need from the world: libverbena gives it a verbs device, the simulator a simulated host.
namespace verbena::channel {

/// Registered memory of the peer.
struct Remote {
  uint64_t address = 0;
  uint32_t key = 0;
};

/// A message to send, or a one-sided transfer. The driver owns it, and leaves it alone until finish().
struct Submission {
  enum class Kind : uint8_t { kMessage, kWrite, kRead };

  std::byte* data = nullptr;  ///< Registered under `key`. Channels themselves read only small messages.
  uint32_t size = 0;
  uint32_t key = 0;
  Remote remote;  ///< Of a transfer.
  Kind kind = Kind::kMessage;

  // The rest belongs to the channel.
  bool placed = false;
  uint32_t posted = 0;
  Submission* next = nullptr;
  Submission* next_offer = nullptr;
};

/// One signalled work request: a SEND of `head` and then `body`, or a WRITE or READ of `body`.
struct Post {
  enum class Verb : uint8_t { kSend, kWrite, kRead };

  Verb verb = Verb::kSend;
  std::span<const std::byte> head;  ///< Within the session's frame memory.
  std::span<std::byte> body;
  uint32_t body_key = 0;
  Remote remote;
};

/// Memory that the peer writes one large message into.
struct RendezvousBuffer {
  Remote place;
  uint32_t size = 0;
  void* buffer = nullptr;  ///< The driver's.
};

/// One connection's queue pair and application. None of these may call the Session or the CreditPool.
/// `owner` is what the driver gave for the channel. It is not used after handle_close().
class Driver {
 public:
  /// A failure to post is reported like a failed completion: by ending the session later.
  virtual void post(const Post& post) = 0;
  /// The pool gave this session something to send, perhaps in a call that was about another session.
  virtual void request_transmit() = 0;
  /// The submission's memory is free again. Not `sent` if the session ended first.
  virtual void finish(Submission& submission, bool sent) = 0;

  /// The peer opened a channel. Gives its owner.
  virtual void* handle_open(ChannelId channel, Share share) = 0;
  /// No more messages will come: the peer closed the channel.
  virtual void handle_close(void* owner) = 0;

  /// Each delivered message needs a Session::handled() later. `payload` lies in the frame being handled.
  virtual void deliver(void* owner, std::span<const std::byte> payload) = 0;
  virtual Result<RendezvousBuffer> allocate_rendezvous(uint32_t size) = 0;
  virtual void deliver(void* owner, const RendezvousBuffer& target) = 0;
  /// The rendezvous buffer will not be delivered.
  virtual void release(const RendezvousBuffer& target) = 0;
  /// Whether delivered messages wait that the application has not taken yet.
  virtual bool has_untaken(void* owner) = 0;

 protected:
  ~Driver() = default;
};

}  // namespace verbena::channel
