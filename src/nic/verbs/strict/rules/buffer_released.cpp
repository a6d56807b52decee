// A buffer and its region are the NIC's until the request completes.
#include "nic/verbs/strict/rule.hpp"

namespace verbena::nic::verbs::strict {
namespace {

class BufferReleased final : public Rule {
 public:
  BufferReleased() : Rule("buffer-released") {}

  void check_release(std::string_view call, os::AddressRange bytes) override {
    std::shared_ptr<os::StackTrace> here;
    monitor()->for_each_ledger([&](Ledger& ledger) {
      const auto check = [&](const Posted& posted, const auto& describe_request) {
        const auto shared = posted.overlap(bytes);
        const Region* region = shared.empty() ? nullptr : region_of(ledger, posted, shared);
        if (region == nullptr) return;
        accuse(fmt::format("{} gives up {} of {}, which {} on {} still uses", call, describe(shared),
                           region->describe(), describe_request(), ledger.queue_pair.describe()),
               {{"It was posted", &posted.stack}, {"The region was registered", region->registered_at()}});
      };
      for_each_active_send(ledger, [&](const Send& send) { check(send, [&] { return send.describe(); }); });
      if (!ledger.is_receiving()) return;
      const bool is_connected = ledger.queue_pair.qp_base.qp_type != IBV_QPT_UD;
      ledger.receives->for_each_waiting([&](Receive& receive) {
        if (is_connected)
          check(receive, [&] { return fmt::format("the receive with wr_id {}", receive.id); });
        if (!receive.overlap(bytes).empty()) mark(receive, here);
      });
    });
  }

  void check_deregistration(const Region& region) override {
    const auto uses_region = [&](const Posted& posted) {
      return std::ranges::count(posted.buffers, region.key, &Buffer::key) != 0;
    };
    std::shared_ptr<os::StackTrace> here;
    monitor()->for_each_ledger([&](Ledger& ledger) {
      if (&ledger.queue_pair.runtime != &region.runtime) return;
      for_each_active_send(ledger, [&](const Send& send) {
        if (!uses_region(send)) return;
        accuse(fmt::format("{} is deregistered while {} on {} still uses it", region.describe(),
                           send.describe(), ledger.queue_pair.describe()),
               {{"It was posted", &send.stack}, {"The region was registered", region.registered_at()}});
      });
      ledger.receives->for_each_waiting([&](Receive& receive) {
        if (uses_region(receive)) mark(receive, here);
      });
    });
  }

  void check_received(Ledger& ledger, const engine::Completion& completion) override {
    const bool landed = completion.status == engine::Status::kSuccess && ledger.is_receiving();
    if (!has_marked_ || (!landed && completion.status != engine::Status::kLocalProtectionError)) return;
    ledger.receives->for_each(0, ledger.receives->taken(), [&](const Receive& receive) {
      if (receive.id != completion.id || receive.released_at == nullptr) return;
      accuse(fmt::format("a message came for the receive with wr_id {} on {}, after its buffer or its region "
                         "was given up",
                         receive.id, ledger.queue_pair.describe()),
             {{"It was posted", &receive.stack}, {"That was given up", receive.released_at.get()}});
    });
  }

 private:
  /// Programs end with receives left over, which is harmless unless a message still comes.
  void mark(Receive& receive, std::shared_ptr<os::StackTrace>& here) {
    if (here == nullptr) here = std::make_shared<os::StackTrace>(os::StackTrace::capture());
    receive.released_at = here;
    has_marked_ = true;
  }

  static const Region* region_of(const Ledger& ledger, const Posted& posted, os::AddressRange bytes) {
    const auto buffer =
        std::ranges::find_if(posted.buffers, [&](const Buffer& one) { return one.bytes.overlaps(bytes); });
    return monitor()->find_region(ledger.queue_pair.runtime, buffer->key);
  }

  /// Not the finished ones after the last signalled one: no completion could tell the program of those.
  template <typename Visit>
  static void for_each_active_send(const Ledger& ledger, Visit visit) {
    if (ledger.sends.empty() || !ledger.is_sending()) return;
    const size_t finished = ledger.finished();
    bool completion_follows = false;
    for (size_t index = ledger.sends.size(); index-- > 0 && !ledger.sends[index].is_answered;) {
      completion_follows |= ledger.sends[index].is_signalled();
      if (completion_follows || index >= finished) visit(ledger.sends[index]);
    }
  }

  bool has_marked_ = false;
};

}  // namespace

std::unique_ptr<Rule> buffer_released_rule() { return std::make_unique<BufferReleased>(); }

}  // namespace verbena::nic::verbs::strict
