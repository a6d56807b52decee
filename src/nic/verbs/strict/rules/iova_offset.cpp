// A NIC translates whole pages, so Linux refuses an iova that lies elsewhere in its page than the address.
#include "nic/verbs/strict/rule.hpp"

namespace verbena::nic::verbs::strict {
namespace {

class IovaOffset final : public Rule {
 public:
  IovaOffset() : Rule("iova-offset") {}

  void check_registration(const Registration& wanted) override {
    if (const auto aligned = wanted.check_iova(); !aligned) accuse(aligned.error().message);
  }
};

}  // namespace

std::unique_ptr<Rule> iova_offset_rule() { return std::make_unique<IovaOffset>(); }

}  // namespace verbena::nic::verbs::strict
