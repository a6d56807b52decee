// On hardware a key goes on leading to the pages that were registered, wherever they are by now.
#include "nic/verbs/strict/rule.hpp"

namespace verbena::nic::verbs::strict {
namespace {

class StaleKey final : public Rule {
 public:
  StaleKey() : Rule("stale-key") {}

  void check_send(Ledger& ledger, Send& send) override {
    check_buffers(ledger.queue_pair, send, [&] { return send.describe(); });
  }

  void check_receive(const Object& queue, const Receive& receive) override {
    check_buffers(queue, receive, [&] { return fmt::format("the receive with wr_id {}", receive.id); });
  }

  void check_refusal(const Region& region, os::AddressRange bytes, bool by_peer) override {
    accuse_user(by_peer ? "a peer's request" : "a request that was posted earlier", region, bytes);
  }

 private:
  template <typename Describe>
  void check_buffers(const Object& queue, const Posted& posted, Describe describe_request) const {
    for (const Buffer& buffer : posted.buffers) {
      const Region* region = monitor()->find_region(queue.runtime, buffer.key);
      if (region == nullptr || region->pages == nullptr || !region->pages->has_lost(buffer.bytes)) continue;
      accuse_user(describe_request() + " on " + queue.describe(), *region, buffer.bytes);
    }
  }

  [[noreturn]] void accuse_user(const std::string& user, const Region& region, os::AddressRange bytes) const {
    accuse(
        fmt::format("{} uses {} of {}, which were unmapped or mapped anew after the registration", user,
                    describe(bytes), region.describe()),
        {{"The region was registered", region.registered_at()}, {"Its pages went", region.pages->lost_at()}});
  }
};

}  // namespace

std::unique_ptr<Rule> stale_key_rule() { return std::make_unique<StaleKey>(); }

}  // namespace verbena::nic::verbs::strict
