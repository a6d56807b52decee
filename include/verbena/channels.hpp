#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <verbena/common.hpp>

// Many fair, reliable message channels over one queue pair for each peer, on any verbs device.
// Any thread may call anything. Failures throw verbena::Exception. Channel, Connection, Region and Transfer
// are handles: copies name the same thing, and may outlive their Endpoint.
namespace verbena {

namespace lib {
class ProgressEngine;
class Peer;
struct Buffer;
struct ChannelCore;
struct RegionCore;
struct TransferCore;
}  // namespace lib

struct EndpointOptions {
  /// The largest message that a peer may send here. At most 1 GiB.
  size_t max_message_bytes = 64 << 20;
  uint32_t max_channels = 1 << 16;  ///< That one peer may have open here.
  uint32_t max_connections = 1000;
  /// A channel's sender stops when this much is unhandled here.
  size_t receive_window_bytes = 4 << 20;
  /// Channel::send waits while this much of the channel's copied messages is unsent.
  size_t send_queue_bytes = 4 << 20;

  /// Keeps what all channels together have unhandled within `cache_bytes`.
  bool credits = false;
  size_t cache_bytes = 0;  ///< 0: default_cache_bytes().

  uint32_t segment_bytes = 0;  ///< The most that one channel posts in one turn. 0: a quarter of the quota.
  /// The most that is posted to one peer at a time. 0: the least that is measured to keep the path busy.
  uint32_t quota_bytes = 0;
  uint32_t receive_buffers = 128;  ///< Of 20 KiB, in the shared receive queue.

  Timeout spin_time = std::chrono::microseconds(100);  ///< How long a waiting call polls before it sleeps.
  Timeout peer_timeout = std::chrono::seconds(10);     ///< A peer silent for this long is lost. 0: never.
};

/// The budget that suits this machine's caches.
VERBENA_API size_t default_cache_bytes();

struct ChannelOptions {
  unsigned priority = 0;  ///< From 0 to 7. A higher one is always served first.
  unsigned weight = 1;    ///< From 1 to 1,000: its share of the bytes within its priority.
};

/// Memory of a peer, as its Region::remote() gave it. Send it in a message.
struct RemoteMemory {
  uint64_t address = 0;
  uint64_t size = 0;
  uint32_t key = 0;
  uint32_t access = 0;  ///< A RemoteAccess.
};

enum class RemoteAccess : uint32_t { kNone = 0, kRead = 1, kWrite = 2, kReadWrite = 3 };

/// Registered memory. It stays registered until the last handle and the last transfer from it are gone.
class VERBENA_API Region {
 public:
  std::span<std::byte> bytes() const;
  RemoteMemory remote() const;

 private:
  friend class Channel;
  friend class Endpoint;
  explicit Region(std::shared_ptr<lib::RegionCore> core) : core_(std::move(core)) {}
  std::shared_ptr<lib::RegionCore> core_;
};

/// A send, write or read that uses registered memory in place. Dropping the handle does not cancel it.
class VERBENA_API Transfer {
 public:
  /// True once the memory is the caller's again; false if the time ran out. Throws if the transfer failed.
  bool wait(Timeout timeout = kForever) const;

 private:
  friend class Channel;
  explicit Transfer(std::shared_ptr<lib::TransferCore> core) : core_(std::move(core)) {}
  std::shared_ptr<lib::TransferCore> core_;
};

/// A received message. Destroying it says that it has been handled, which lets its sender go on.
class VERBENA_API Message {
 public:
  Message() = default;
  Message(Message&& other) noexcept;
  Message& operator=(Message&& other) noexcept;
  ~Message();

  std::span<const std::byte> bytes() const { return bytes_; }
  std::string_view text() const { return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()}; }

 private:
  friend class Channel;
  friend class Endpoint;
  Message(lib::Buffer* buffer, const std::shared_ptr<lib::ChannelCore>& channel);
  lib::Buffer* buffer_ = nullptr;
  std::span<const std::byte> bytes_;
};

class Connection;

/// Carries whole messages both ways, in order, once. It is open until either side closes it or the
/// connection ends.
class VERBENA_API Channel {
 public:
  /// Copies the message. False if the channel's send queue stayed full for the whole time.
  bool send(std::span<const std::byte> message, Timeout timeout = kForever) const;
  bool send(std::string_view text, Timeout timeout = kForever) const {
    return send(std::as_bytes(std::span(text)), timeout);
  }
  /// Sends a part of the region with no copy. Never waits.
  Transfer send(const Region& region, std::span<const std::byte> message) const;

  /// One-sided, between a part of the region and the peer's memory at `offset`. They never wait, and keep
  /// their order with the channel's messages.
  Transfer write(const Region& region, std::span<const std::byte> from, const RemoteMemory& to,
                 uint64_t offset = 0) const;
  Transfer read(const Region& region, std::span<std::byte> to, const RemoteMemory& from,
                uint64_t offset = 0) const;

  /// Nothing if the time ran out, or at_end(). Throws after the last message if the peer was lost.
  std::optional<Message> receive(Timeout timeout = kForever) const;
  /// Whether no more messages can be received.
  bool at_end() const;
  /// Messages already sent still leave. Unread ones are dropped. Never waits.
  void close() const;

  Connection connection() const;
  ChannelOptions options() const;
  /// A number for the application's own use, at first 0.
  uint64_t tag() const;
  void set_tag(uint64_t tag) const;
  bool operator==(const Channel&) const = default;

 private:
  friend class Connection;
  friend class Endpoint;
  explicit Channel(std::shared_ptr<lib::ChannelCore> core) : core_(std::move(core)) {}
  std::shared_ptr<lib::ChannelCore> core_;
};

/// One peer, and the queue pair that all channels to it share. Either side may open channels.
class VERBENA_API Connection {
 public:
  /// Never waits. The options hold in both directions.
  Channel open_channel(const ChannelOptions& options = {}) const;
  /// Waits until what was sent has arrived, and disconnects. False if some of it may not have.
  bool close(Timeout timeout = std::chrono::seconds(10)) const;

  bool is_open() const;
  std::string peer_address() const;
  size_t max_message_bytes() const;  ///< That the peer takes.
  bool operator==(const Connection&) const = default;

 private:
  friend class Channel;
  friend class Endpoint;
  explicit Connection(std::shared_ptr<lib::Peer> peer) : peer_(std::move(peer)) {}
  std::shared_ptr<lib::Peer> peer_;
};

struct Event {
  enum class Kind : uint8_t {
    kOpened,  ///< By the peer.
    kMessage,
    kReady,   ///< A send() or Transfer::wait() on this channel that ran out of time is worth trying again.
    kClosed,  ///< By the peer, or with the connection. The channel's last event.
  };

  Kind kind;
  Channel channel;
  Message message;    ///< Of kMessage.
  std::string error;  ///< Of kClosed: why the peer was lost, or empty if all went well.
};

struct Statistics {
  uint64_t queue_pairs = 0;
  uint64_t channels = 0;
  /// Payload that has arrived, or is being written, and whose Message still lives or was not yet taken.
  uint64_t unhandled_bytes = 0;
  uint64_t peak_unhandled_bytes = 0;
};

/// Connections on one device, with the receive queue, completion queue and background thread that serve them
/// all. The first connection or registration chooses the device.
class VERBENA_API Endpoint {
 public:
  explicit Endpoint(const EndpointOptions& options = {});
  ~Endpoint();
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;

  /// Takes connections from now on, at every local IPv4 address unless one is given. Returns the port, which
  /// is a free one if `port` is 0.
  uint16_t listen(uint16_t port, const std::string& address = "");
  Connection connect(const std::string& host, uint16_t port, Timeout timeout = std::chrono::seconds(10));

  /// The next channel that a peer opened. Nothing if the time ran out or the endpoint is closed.
  std::optional<Channel> accept(Timeout timeout = kForever);
  /// The next thing to do on any channel, by priority and weight. Nothing as for accept().
  std::optional<Event> next_event(Timeout timeout = kForever);
  /// Readable while next_event() has something. Call that with a timeout of 0 until it gives nothing.
  int descriptor();

  /// The memory must be writable, and outlive the region.
  Region register_memory(std::span<std::byte> memory, RemoteAccess access = RemoteAccess::kNone);
  Statistics statistics() const;
  /// Closes every connection as Connection::close does, and ends every waiting call. So does the destructor.
  bool close(Timeout timeout = std::chrono::seconds(10));

 private:
  std::shared_ptr<lib::ProgressEngine> progress_;
};

}  // namespace verbena
