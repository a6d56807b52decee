// A NIC may read a buffer at any time until its request completes, and again if a packet is lost.
#include <string_view>

#include "core/base/random.hpp"
#include "nic/verbs/strict/rule.hpp"
#include "os/guarded.hpp"

namespace verbena::nic::verbs::strict {
namespace {

class BufferChanged final : public Rule {
 public:
  BufferChanged() : Rule("buffer-changed") {}

  void check_send(Ledger& ledger, Send& send) override {
    if (send.is_inline() || (!send.fetches() && ledger.fetches == 0)) {
      if (!send.is_inline()) send.digest = digest_of(send);
      return;
    }
    // The NIC keeps a READ in order with the sends before it, and with fenced ones after it.
    bool is_being_filled = false;
    for (Send& earlier : ledger.sends) {
      if (earlier.is_answered || earlier.overlap(send).empty()) continue;
      is_being_filled |= earlier.fetches();
      if (send.fetches()) check_finished(ledger, earlier);
    }
    if (!send.fetches() && !is_being_filled) send.digest = digest_of(send);
  }

  void check_finished(Ledger& ledger, Send& send) override {
    const auto before = std::exchange(send.digest, std::nullopt);
    if (!before || digest_of(send).value_or(*before) == *before) return;
    // The answer may land where its request was, since it cannot come before that has arrived.
    bool was_overwritten = false;
    ledger.receives->for_each(send.receives_taken, ledger.receives->taken(), [&](const Receive& receive) {
      was_overwritten |= !receive.overlap(send).empty();
    });
    if (was_overwritten) return;
    accuse(fmt::format("{} on {} sends {}{}, which changed before its completion was polled", send.describe(),
                       ledger.queue_pair.describe(), describe(send.buffers.front().bytes),
                       send.buffers.size() > 1 ? " and more" : ""),
           {{"It was posted", &send.stack}});
  }

 private:
  /// Nothing if the memory cannot be read.
  static std::optional<uint64_t> digest_of(const Send& send) {
    uint64_t digest = 0;
    const bool readable = os::guarded([&] {
      for (const Buffer& buffer : send.buffers) {
        const std::string_view bytes(static_cast<const char*>(buffer.bytes.start()), buffer.bytes.size());
        digest = mix(digest) + std::hash<std::string_view>()(bytes);
      }
    });
    return readable ? std::optional(digest) : std::nullopt;
  }
};

}  // namespace

std::unique_ptr<Rule> buffer_changed_rule() { return std::make_unique<BufferChanged>(); }

}  // namespace verbena::nic::verbs::strict
