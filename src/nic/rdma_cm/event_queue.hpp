#pragma once

// The C library's header goes first, or the kernel's would define its own sockaddr_in6.
#include <netinet/in.h>
#include <rdma/rdma_user_cm.h>

#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "os/descriptor.hpp"

namespace verbena::nic::rdma_cm {

/// The values of rdma_cm_event_type, whose header cannot be included beside the device's.
enum class EventCode : uint32_t {
  kAddressResolved = 0,
  kAddressError = 1,
  kRouteResolved = 2,
  kConnectRequest = 4,
  kConnectResponse = 5,
  kUnreachable = 7,
  kRejected = 8,
  kEstablished = 9,
  kDisconnected = 10,
  kMulticastJoin = 12,
  kTimeWaitExit = 15,
  kUser = 18,
  kInternal = 19,
};

using EventParameters = decltype(rdma_ucm_event_resp::param);

struct QueuedEvent {
  uint32_t owner = 0;  ///< The id that must acknowledge it: for a connect request, the listener.
  std::optional<uint32_t> membership;
  rdma_ucm_event_resp response{};

  bool is(EventCode code) const { return response.event == static_cast<uint32_t>(code); }
};

/// The events of one channel. The program holds one end of a socket pair, which is readable exactly while
/// some wait here. The queue has a descriptor of its own for that end: as with the kernel's device, a call
/// that is under way must not notice that another thread closes the program's.
class EventQueue {
 public:
  EventQueue(os::Descriptor our_end, os::Descriptor programs_end)
      : our_end_(std::move(our_end)), programs_end_(std::move(programs_end)) {}

  bool empty() const { return events_.empty(); }
  void push(const QueuedEvent& event);
  std::optional<QueuedEvent> pop();
  /// Removes the events that match, and returns them in order.
  std::vector<QueuedEvent> extract(const std::function<bool(const QueuedEvent&)>& matches);

  /// Blocks until an event may have come, as the descriptor's flags and the program's signals allow.
  /// Needs no lock.
  Result<> wait() const;
  bool may_block() const;

 private:
  void take_back_tokens();

  os::Descriptor our_end_;
  os::Descriptor programs_end_;
  std::deque<QueuedEvent> events_;
  size_t tokens_ = 0;  ///< Bytes in the socket: one an event while they fit, so that each is a new edge.
};

}  // namespace verbena::nic::rdma_cm
