#pragma once

#include <algorithm>
#include <set>

#include "core/cm/manager.hpp"

namespace verbena::nic::rdma_cm {

/// What a closing device waits for, where messages can be lost: answers to its DREQs, and resends of what it
/// answered last.
class LastMessages {
 public:
  void note_sent(const cm::Message& message, Time now) {
    if (message.kind == cm::Kind::kDisconnectRequest) disconnects_.insert(message.sender);
    if (message.kind == cm::Kind::kReject || message.kind == cm::Kind::kLookupReply ||
        message.kind == cm::Kind::kDisconnectReply) {
      answer_resends_until_ = now + kResendWindow;
    }
  }
  void forget_answered(const cm::Manager& manager) {
    std::erase_if(disconnects_, [&](cm::CommunicationId id) { return !is_disconnecting(manager, id); });
  }
  bool are_due(const cm::Manager& manager, Time now) const {
    return now < answer_resends_until_ || std::ranges::any_of(disconnects_, [&](cm::CommunicationId id) {
             return is_disconnecting(manager, id);
           });
  }

 private:
  /// Covers the peer's first two resends.
  static constexpr Duration kResendWindow = std::chrono::milliseconds(220);

  static bool is_disconnecting(const cm::Manager& manager, cm::CommunicationId id) {
    const cm::Connection* connection = manager.find(id);
    return connection != nullptr && connection->state == cm::State::kDisconnectSent;
  }

  std::set<cm::CommunicationId> disconnects_;
  Time answer_resends_until_{};
};

}  // namespace verbena::nic::rdma_cm
