#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "lib/channels/cores.hpp"
#include "os/descriptor.hpp"

namespace verbena::lib {

/// What has arrived for the application: each channel's messages, and the order in which channels get its
/// attention. Any thread may take from it, and the one with the endpoint's lock does the rest. Its own lock
/// is never held during a verb.
class Mailbox {
 public:
  struct Item {
    Event::Kind kind{};
    std::shared_ptr<ChannelCore> channel;
    Buffer* message = nullptr;
    bool more = false;  ///< Other items wait.
  };

  /// Raised for every item.
  Signal& signal() { return signal_; }
  /// Raised for every channel that a peer opens.
  Signal& accept_signal() { return accept_signal_; }
  Result<int> descriptor();
  bool has_descriptor() const { return has_descriptor_.load(std::memory_order_relaxed); }

  void add_channel(std::shared_ptr<ChannelCore> channel);
  /// Nobody sees it before publish(), or the channel's end.
  void add_message(ChannelCore& channel, Buffer* message);
  /// Wakes this many of the threads that sleep for an item, if there is a new one.
  void publish(int sleepers);
  /// Wakes the channel's senders, and gives an Event::kReady if one is owed.
  void add_progress(ChannelCore& channel);
  /// Only the first ending counts.
  void add_end(ChannelCore& channel, Ending ending);
  /// Ends the channel with no event, and drops its messages.
  void discard(ChannelCore& channel);
  /// Discards every channel that has something.
  void discard_all();

  std::shared_ptr<ChannelCore> take_channel();
  /// Null if there is none. `at_end` is then whether none will come.
  Buffer* take_message(ChannelCore& channel, bool& at_end);
  std::optional<Item> take_item();
  bool has_messages(const ChannelCore& channel);
  /// Whether items wait, and none was taken since the call that set `seen_taken`.
  bool is_neglected(uint64_t& seen_taken);

  /// Payload counts as unhandled from its arrival until the application lets go of it.
  void count_arrival(uint64_t bytes);
  void count_handled(uint64_t bytes) { unhandled_ -= bytes; }
  uint64_t unhandled_bytes() const { return unhandled_; }
  uint64_t peak_unhandled_bytes() const { return peak_unhandled_; }

 private:
  static bool has_items(const ChannelCore& channel);
  /// Brings the queue of channels and the descriptor up to date. The caller holds a reference to the channel.
  void review(ChannelCore& channel);
  void update_descriptor();
  template <typename Change>
  void change(ChannelCore& channel, Change apply);

  std::vector<std::pair<ChannelCore*, Buffer*>> unpublished_;
  SpinLock mutex_;
  std::deque<std::shared_ptr<ChannelCore>> opened_;
  channel::FairQueue busy_;
  Signal signal_;
  Signal accept_signal_;
  os::Descriptor descriptor_;
  std::atomic<bool> has_descriptor_ = false;
  uint64_t taken_ = 0;
  bool readable_ = false;
  uint64_t unhandled_ = 0;
  uint64_t peak_unhandled_ = 0;
};

}  // namespace verbena::lib
