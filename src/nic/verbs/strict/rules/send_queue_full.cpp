// On hardware a send keeps its slot until its completion, or a later one, is polled.
#include "nic/verbs/strict/rule.hpp"

namespace verbena::nic::verbs::strict {
namespace {

class SendQueueFull final : public Rule {
 public:
  SendQueueFull() : Rule("send-queue-full") {}

  void check_room(const Ledger& ledger, size_t count) override {
    const uint32_t capacity = engine::Nic::spec(*ledger.queue_pair.transport).send_capacity;
    const size_t taken = ledger.sends.size();
    if (taken + count <= capacity) return;
    const auto signalled = std::ranges::count_if(ledger.sends, &Send::is_signalled);
    accuse(fmt::format(
               "{} has no room for {} more: max_send_wr is {}, and {} requests wait for a completion to be "
               "polled, of which {} are signalled",
               ledger.queue_pair.describe(), count, capacity, taken, signalled),
           {{"The oldest was posted", taken != 0 ? &ledger.sends.front().stack : nullptr}});
  }
};

}  // namespace

std::unique_ptr<Rule> send_queue_full_rule() { return std::make_unique<SendQueueFull>(); }

}  // namespace verbena::nic::verbs::strict
