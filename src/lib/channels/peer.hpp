#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "core/channel/session.hpp"
#include "lib/channels/cores.hpp"
#include "lib/channels/device.hpp"
#include "lib/verbs/cm.hpp"

namespace verbena::lib {

/// One connection: gives a channel::Session its queue pair, and the mailbox what the session delivers.
class Peer final : public channel::Driver, public std::enable_shared_from_this<Peer> {
 public:
  enum class Phase : uint8_t { kConnecting, kOpen, kClosed, kLost };

  Peer(std::shared_ptr<ProgressEngine> progress, verbs::Identifier identifier, std::string address);

  // For any thread.
  ProgressEngine& progress() const { return *progress_; }
  const std::string& address() const { return address_; }
  Phase phase() const { return phase_.load(); }
  bool over() const { return phase() >= Phase::kClosed; }
  /// Once it is kLost.
  const Error& error() const { return error_; }
  /// Once it has been kOpen.
  uint32_t max_message_bytes() const { return max_message_bytes_; }
  BufferPool& send_buffers() const { return device_->registered_buffers(); }
  /// Raised with each new phase.
  Signal& signal() { return signal_; }
  /// Once it is kClosed: whether everything that was sent here has arrived.
  bool flushed() const { return flushed_; }
  /// The application has taken a channel that the peer opened.
  void note_accepted() { --unaccepted_; }

  // The rest is for the thread that holds the endpoint's lock.
  rdma_cm_id* identifier() const { return identifier_.get(); }
  Result<> attach(Device& device, channel::Side side, Time now);
  /// The queue pair is ready to send.
  void handle_established();
  /// These do nothing once it is over.
  void handle_completion(const ibv_wc& completion, Time now);
  void handle_timers(Time now);
  Time next_deadline() const;
  /// True if something must wait for a completion.
  bool transmit();

  Result<std::shared_ptr<ChannelCore>> open_channel(channel::Share share);
  bool try_send(const ChannelCore& channel, std::span<const std::byte> message);
  void send(Buffer& buffer);
  void handled(const ChannelCore& channel, Buffer* message);
  void close_channel(ChannelCore& channel);
  size_t channel_count() const { return channels_.size(); }

  void say_goodbye();
  /// Stops the queue pair and ends every channel. With a cause, the peer counts as lost.
  void end(const std::optional<Error>& cause);
  /// After end(), when the device has flushed the queue pair.
  void destroy_queue_pair();

  bool awaits_transmit = false;  ///< The reactor's.

 private:
  void post(const channel::Post& post) override;
  void request_transmit() override;
  void finish(channel::Submission& submission, bool sent) override;
  void* handle_open(channel::ChannelId id, channel::Share share) override;
  void handle_close(void* owner) override;
  void deliver(void* owner, std::span<const std::byte> payload) override;
  Result<channel::RendezvousBuffer> allocate_rendezvous(uint32_t size) override;
  void deliver(void* owner, const channel::RendezvousBuffer& target) override;
  void release(const channel::RendezvousBuffer& target) override;
  bool has_untaken(void* owner) override;

  std::shared_ptr<ChannelCore> make_channel(channel::Share share);
  void handle_frame(std::span<const std::byte> frame);
  void notice_greeting();

  std::shared_ptr<ProgressEngine> progress_;
  std::string address_;
  std::atomic<Phase> phase_ = Phase::kConnecting;
  Error error_;
  uint32_t max_message_bytes_ = 0;
  bool flushed_ = false;
  Signal signal_;
  std::atomic<uint32_t> unaccepted_ = 0;

  Device* device_ = nullptr;
  /// This peer's alone, since it keeps their keys and could write to them at any time.
  std::optional<BufferPool> rendezvous_buffers_;
  verbs::Memory frame_memory_;
  verbs::Identifier identifier_;
  uint32_t max_inline_ = 0;
  bool established_ = false;
  std::optional<channel::Session> session_;
  std::optional<Error> fault_;  ///< From within a call of the session, which cannot be ended there.
  std::unordered_map<channel::ChannelId, std::shared_ptr<ChannelCore>> channels_;
};

}  // namespace verbena::lib
