// A NIC starts a request without waiting for the answers to earlier READs, unless it is fenced.
#include "nic/verbs/strict/rule.hpp"

namespace verbena::nic::verbs::strict {
namespace {

class MissingFence final : public Rule {
 public:
  MissingFence() : Rule("missing-fence") {}

  void check_send(Ledger& ledger, Send& send) override {
    if (ledger.fetches == 0 || send.fetches()) return;
    bool is_fenced = (send.flags & engine::kFence) != 0;
    for (auto earlier = ledger.sends.rbegin(); earlier != ledger.sends.rend() && !earlier->is_answered;
         ++earlier) {
      if (is_fenced && !send.is_inline()) return;
      is_fenced |= (earlier->flags & engine::kFence) != 0;
      const auto shared = earlier->fetches() ? earlier->overlap(send) : os::AddressRange();
      if (shared.empty()) continue;
      accuse(fmt::format("{} on {} sends {}, which {} may still be filling; {}", send.describe(),
                         ledger.queue_pair.describe(), describe(shared), earlier->describe(),
                         send.is_inline() ? "inline data is taken at the post, so poll that completion first"
                                          : "give it IBV_SEND_FENCE, or poll that completion first"),
             {{"The earlier request was posted", &earlier->stack}});
    }
  }
};

}  // namespace

std::unique_ptr<Rule> missing_fence_rule() { return std::make_unique<MissingFence>(); }

}  // namespace verbena::nic::verbs::strict
