// A completion queue that overruns loses completions, and only an asynchronous event says so.
#include "nic/verbs/completion_queue.hpp"
#include "nic/verbs/strict/rule.hpp"

namespace verbena::nic::verbs::strict {
namespace {

class CqOverrun final : public Rule {
 public:
  CqOverrun() : Rule("cq-overrun") {}

  void check_overrun(const Object& queue) override {
    const Posted* latest = nullptr;
    const auto consider = [&](const Posted& posted) {
      if (latest == nullptr || posted.serial > latest->serial) latest = &posted;
    };
    monitor()->for_each_ledger([&](Ledger& ledger) {
      const ibv_qp& queue_pair = ledger.queue_pair.qp_base;
      if (CompletionQueue::of(queue_pair.send_cq) == &queue && !ledger.sends.empty())
        consider(ledger.sends.back());
      if (CompletionQueue::of(queue_pair.recv_cq) == &queue)
        ledger.receives->for_each(0, ledger.receives->taken(), consider);
    });
    accuse(queue.describe() + " has no room for another completion; poll it more often, or make it larger",
           {{"The latest request for it was posted", latest != nullptr ? &latest->stack : nullptr}});
  }
};

}  // namespace

std::unique_ptr<Rule> cq_overrun_rule() { return std::make_unique<CqOverrun>(); }

}  // namespace verbena::nic::verbs::strict
