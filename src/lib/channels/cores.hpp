#pragma once

#include <atomic>
#include <memory>
#include <verbena/channels.hpp>

#include "lib/channels/buffer_pool.hpp"
#include "lib/channels/signal.hpp"

// What the public handles point to.
namespace verbena::lib {

enum class Ending : uint8_t { kNone, kClosedHere, kClosedByPeer, kLost };

struct ChannelCore : channel::Flow, std::enable_shared_from_this<ChannelCore> {
  std::shared_ptr<Peer> peer;
  channel::ChannelId id = 0;
  std::atomic<uint64_t> tag = 0;
  std::atomic<uint64_t> unsent_bytes = 0;  ///< Of copied messages.
  std::atomic<bool> wants_ready = false;   ///< A call ran out of time, so an Event::kReady is owed.
  std::atomic<Ending> ending = Ending::kNone;
  Signal signal;

  // The mailbox's, under its lock.
  Buffer* first_message = nullptr;
  Buffer* last_message = nullptr;
  bool ready_notice = false;
  bool end_notice = false;
  std::shared_ptr<ChannelCore> self;  ///< While it has events.
};

struct RegionCore {
  std::shared_ptr<ProgressEngine> progress;
  verbs::Registration registration;
  RemoteAccess access = RemoteAccess::kNone;
};

struct TransferCore : Buffer {
  enum class Status : uint8_t { kRunning, kDone, kFailed };

  std::atomic<Status> status = Status::kRunning;
  std::shared_ptr<RegionCore> region;  ///< While it runs.
  std::shared_ptr<TransferCore> self;  ///< Likewise.
};

}  // namespace verbena::lib
