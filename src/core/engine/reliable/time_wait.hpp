#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "core/base/ring.hpp"
#include "core/engine/attributes.hpp"
#include "core/engine/scheduling/tx_queue.hpp"

namespace verbena::engine {

/// The results of a responder's latest atomic operations, so that a resent one is answered and not run again.
class AtomicResults {
 public:
  void add(Psn psn, uint64_t original) {
    if (results_.size() == kMaxReadDepth) results_.pop_front();
    results_.push_back({psn, original});
  }
  std::optional<uint64_t> find(Psn psn) const {
    for (size_t i = results_.size(); i-- > 0;) {
      if (results_[i].first == psn) return results_[i].second;
    }
    return std::nullopt;
  }

 private:
  Ring<std::pair<Psn, uint64_t>> results_;
};

/// Answers resends to RC queue pairs that have closed, so that a lost last ACK does not fail the peer.
/// It touches no memory.
class TimeWait {
 public:
  struct Remains {
    wire::Packet last_ack;
    TxQueue* tx_queue = nullptr;
    AtomicResults atomics;
    Time until;
  };

  void keep(Remains remains, Time now);
  /// False if the packet is no resend to a queue pair that is remembered.
  bool answer(const wire::Packet& packet, Time now);

 private:
  std::map<Qpn, Remains> remains_;
  Ring<Qpn> by_age_;
};

}  // namespace verbena::engine
