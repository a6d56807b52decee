// A requester starts up to max_rd_atomic READs at once. A responder fails those beyond its
// max_dest_rd_atomic.
#include <map>

#include "nic/verbs/strict/rule.hpp"

namespace verbena::nic::verbs::strict {
namespace {

class ReadDepth final : public Rule {
 public:
  ReadDepth() : Rule("read-depth") {}

  void check_send(Ledger& ledger, Send& send) override {
    if (!send.fetches()) return;
    const uint32_t allowed = engine::Nic::query(*ledger.queue_pair.transport).initiator_depth;
    const uint32_t depth = std::min(ledger.fetches + 1, allowed);
    Peak& peak = peaks_[&ledger];
    if (depth > peak.depth) peak = {depth, send.stack};
    check_peak(ledger);
  }

  /// The first posts can come before the peer has told its limit.
  void check_finished(Ledger& ledger, Send& send) override {
    if (send.fetches()) check_peak(ledger);
  }

  void check_failure(Ledger& ledger, const engine::Completion& /*completion*/) override {
    check_peak(ledger);
  }

  void forget(const Ledger& ledger) override { peaks_.erase(&ledger); }

 private:
  struct Peak {
    uint32_t depth = 0;
    os::StackTrace stack;
  };

  void check_peak(const Ledger& ledger) const {
    const auto peak = peaks_.find(&ledger);
    const auto limit = engine::Nic::peer_responder_resources(*ledger.queue_pair.transport);
    if (peak == peaks_.end() || !limit || peak->second.depth <= *limit) return;
    const engine::Attributes attributes = engine::Nic::query(*ledger.queue_pair.transport);
    accuse(fmt::format(
               "{} has {} READs or atomic operations outstanding, as its max_rd_atomic of {} allows, but "
               "its peer {:#x} has a max_dest_rd_atomic of {}",
               ledger.queue_pair.describe(), peak->second.depth, attributes.initiator_depth,
               raw(attributes.destination_qp), *limit),
           {{"The last of them was posted", &peak->second.stack}});
  }

  std::map<const Ledger*, Peak> peaks_;
};

}  // namespace

std::unique_ptr<Rule> read_depth_rule() { return std::make_unique<ReadDepth>(); }

}  // namespace verbena::nic::verbs::strict
