#include <arpa/inet.h>

#include <deque>

#include "core/base/units.hpp"
#include "lib/groups/membership.hpp"
#include "lib/verbs/bounds.hpp"

namespace verbena {
namespace lib {

class GroupReceiverCore final : public Membership {
 public:
  GroupReceiverCore(const GroupOptions& options, std::span<std::byte> region, Timeout timeout)
      : Membership(options, region, false) {
    if (run_until([this] { return is_connected(); }, deadline_after(timeout))) return;
    give_up({fmt::format("no sender of group {} admitted this member within {}", options.group,
                         format_duration(timeout)),
             ETIMEDOUT});
  }

  std::optional<GroupArrival> receive(Timeout timeout) {
    run_until([this] { return !arrivals_.empty() || has_left(); }, deadline_after(timeout));
    if (arrivals_.empty()) return std::nullopt;
    const GroupArrival arrival = arrivals_.front();
    arrivals_.pop_front();
    if (!has_left()) or_give_up(queue_pair().post_receive());
    return arrival;
  }

  bool ended() const {
    raise_any_failure();
    return has_left() && arrivals_.empty();
  }

  void mark(uint64_t mark) {
    if (!closed_) tell(multicast::control::Progress{mark});
  }

 private:
  bool handle_message(const multicast::control::Message& message) override {
    if (!std::holds_alternative<multicast::control::Leave>(message)) return false;
    // The last arrivals may have come between the last poll and this notice.
    while (const auto completion = or_give_up(queue_pair().poll())) {
      if (completion->status == IBV_WC_SUCCESS) handle_completion(*completion);
    }
    closed_ = true;
    leave({});
    return true;
  }

  void handle_completion(const ibv_wc& completion) override {
    arrivals_.push_back({ntohl(completion.imm_data)});
  }

  std::deque<GroupArrival> arrivals_;
  bool closed_ = false;  ///< By the sender.
};

}  // namespace lib

GroupReceiver::GroupReceiver(const GroupOptions& options, std::span<std::byte> region, Timeout timeout)
    : core_(std::make_unique<lib::GroupReceiverCore>(options, region, timeout)) {}
GroupReceiver::GroupReceiver(GroupReceiver&&) noexcept = default;
GroupReceiver& GroupReceiver::operator=(GroupReceiver&&) noexcept = default;
GroupReceiver::~GroupReceiver() = default;

std::optional<GroupArrival> GroupReceiver::receive(Timeout timeout) { return core_->receive(timeout); }
bool GroupReceiver::ended() const { return core_->ended(); }
void GroupReceiver::mark(uint64_t mark) { core_->mark(mark); }
void GroupReceiver::leave() { core_->leave({}); }
void GroupReceiver::abort(const std::string& reason) { core_->leave({true, reason}); }

}  // namespace verbena
