#pragma once

#include <cstdint>
#include <vector>

#include "core/wire/stateless.hpp"

namespace verbena::engine::stateless {

/// A fixed table of the puts and gets that a server accepted last, from all its clients. It keeps each chain
/// in order and runs no late copy. A forgotten entry costs a resend.
///
/// The clock counts accepted packets. A packet's ticket is a reading from before it was sent, so any copy of
/// it was accepted later than that. If its slot has forgotten nothing so recent, no copy has run.
class RecentPackets {
 public:
  enum class Action : uint8_t {
    kRun,
    kRepeat,  ///< It has run, and nothing before it has run since. Only answer it.
    kRetry,
    kIgnore,  ///< The client has gone back since it sent this.
  };
  struct Decision {
    Action action;
    uint64_t after = 0;  ///< When the last put before it ran.
  };

  explicit RecentPackets(uint32_t size);

  Decision decide(const wire::stateless::DataHeader& header, wire::Psn psn) const;
  /// After kRun or kRepeat. Gives the time of the last put up to and including this packet.
  uint64_t accept(const wire::stateless::DataHeader& header, wire::Psn psn, Decision decision, bool is_put);

  uint64_t clock() const { return clock_; }
  uint64_t tick() { return ++clock_; }
  size_t size() const { return entries_.size(); }
  size_t bytes() const { return entries_.size() * sizeof(Entry); }

 private:
  struct Entry {
    uint64_t accepted : 48 = 0;
    uint64_t round : 16 = 0;
    uint64_t last_put = 0;
    uint64_t forgotten = 0;  ///< When the entry that this one displaced was accepted.
    uint32_t chain = UINT32_MAX;
    wire::Psn psn;

    bool is(uint32_t other_chain, wire::Psn other_psn) const {
      return chain == other_chain && psn == other_psn;
    }
  };

  size_t slot_of(uint32_t chain, wire::Psn psn) const;

  std::vector<Entry> entries_;
  uint64_t clock_ = 0;
};

}  // namespace verbena::engine::stateless
