#pragma once

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/channel/session.hpp"

// Sessions joined by a reliable queue pair that moves only when the test says so.
namespace verbena::channel::test {

using Bytes = std::vector<std::byte>;

/// Bytes that differ for each label.
Bytes pattern(uint64_t label, size_t size);

/// One end of a channel, as its application sees it.
struct Stream {
  ChannelId id = 0;
  std::deque<Bytes> inbox;  ///< Delivered, and not handled yet.
  bool closed_here = false;
  bool closed_by_peer = false;
};

class End final : public Driver {
 public:
  End(const SessionSettings& settings, Side side, CreditPool& pool, Time now);
  ~End() { stop("destroyed"); }

  Stream& open(Share share = {});
  void send(ChannelId channel, Bytes message);
  /// Writes `bytes` to `remote`, or reads as many from it. They stay valid until the transfer finishes.
  void transfer(ChannelId channel, Submission::Kind kind, std::span<std::byte> bytes, std::byte* remote);
  /// Takes the oldest message of the inbox, and reports it as handled.
  Bytes handle(Stream& stream);
  void close(Stream& stream);

  /// The oldest post reaches the peer, or completes. False if there is none.
  bool carry();
  bool complete();
  void receive(std::span<const std::byte> frame);
  void stop(const std::string& why);

  /// Payload that is in transit or in an inbox.
  uint64_t unhandled_bytes() const;
  size_t unfinished_submissions() const { return outgoing_.size(); }
  size_t rendezvous_buffers() const { return rendezvous_buffers_.size(); }

  std::optional<Session> session;
  End* peer = nullptr;
  std::map<ChannelId, Stream> streams;
  std::deque<Post> in_flight;
  size_t uncompleted = 0;
  uint64_t posts = 0;
  uint64_t failed_submissions = 0;
  std::string error;
  /// Sees each message before the inbox does. It stands for a bug, and may change it, drop it or add to it.
  std::function<void(Stream&, Bytes)> on_delivery;

 private:
  struct Outgoing : Submission {
    Bytes bytes;
  };

  void post(const Post& post) override;
  void request_transmit() override {}
  void finish(Submission& submission, bool sent) override;
  void* handle_open(ChannelId channel, Share share) override;
  void handle_close(void* owner) override;
  void deliver(void* owner, std::span<const std::byte> payload) override;
  Result<RendezvousBuffer> allocate_rendezvous(uint32_t size) override;
  void deliver(void* owner, const RendezvousBuffer& target) override;
  void release(const RendezvousBuffer& target) override;
  bool has_untaken(void* owner) override;

  Bytes frame_memory_;
  Time completion_time_{};
  std::list<Outgoing> outgoing_;
  std::list<Bytes> rendezvous_buffers_;
};

struct Link {
  Link(const SessionSettings& settings, CreditPool& client_pool, CreditPool& server_pool, Time now = {});

  /// Each end transmits, and one post moves each way. False if none did.
  bool step();
  void settle();

  End client;
  End server;
};

}  // namespace verbena::channel::test
