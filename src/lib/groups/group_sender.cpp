#include <algorithm>
#include <deque>

#include "lib/groups/membership.hpp"
#include "lib/verbs/bounds.hpp"
#include "lib/verbs/raise.hpp"
#include "os/clock.hpp"

namespace verbena {
namespace lib {

class GroupSenderCore final : public Membership {
 public:
  // Verbs take no pointer to const, and the registration gives no right to write.
  GroupSenderCore(const GroupOptions& options, std::span<const std::byte> memory)
      : Membership(options, {const_cast<std::byte*>(memory.data()), memory.size()}, true), memory_(memory) {}

  bool admit(size_t count, Timeout timeout) {
    const Time deadline = deadline_after(timeout);
    // The list of members is whatever the switch has said so far.
    run_until([] { return false; }, os::now());
    do {
      if (!run_until([&] { return members.size() + waiting >= count; }, deadline)) return false;
      if (!wait(posted_, deadline)) return false;
      tell(multicast::control::Admit{});
      admitting_ = true;
      run_until([this] { return !admitting_; }, kNever);
    } while (members.size() < count);
    return true;
  }

  uint64_t write(std::span<const std::byte> source, uint64_t offset, std::optional<uint32_t> immediate) {
    check_write(source, offset);
    const size_t piece = std::clamp(window_bytes_ / kRequestsInWindow / kLargestMtu * kLargestMtu,
                                    kLargestMtu, kMaxRequestBytes);
    for (; source.size() > piece; source = source.subspan(piece), offset += piece) {
      post(source.first(piece), offset, std::nullopt);
    }
    return post(source, offset, immediate);
  }

  bool wait(uint64_t write, Time deadline) {
    if (write > posted_) raise(refuse(EINVAL, "no WRITE has the number {}", write));
    return run_until([&] { return completed_ >= write; }, deadline);
  }

  bool wait_for_mark(uint64_t mark, Time deadline) {
    const auto reached = [&] { return least_mark_ >= mark || members.empty(); };
    // The switch notices that a member has stopped only when its NIC owes an answer.
    while (!run_until(reached, std::min(deadline, deadline_after(kProbeInterval)))) {
      if (os::now() >= deadline) return false;
      if (completed_ == posted_) post({}, 0, std::nullopt);
    }
    return true;
  }

  void close() {
    wait(posted_, kNever);
    leave({});
  }

  std::vector<GroupMember> members;
  size_t waiting = 0;
  std::function<bool(const GroupDeparture&)> departure_handler;

 private:
  static constexpr size_t kMaxRequestBytes = 1 << 30;
  static constexpr size_t kLargestMtu = 4096;
  static constexpr size_t kRequestsInWindow = 4;
  static constexpr Duration kProbeInterval = std::chrono::seconds(1);

  void check_write(std::span<const std::byte> source, uint64_t offset) const {
    raise_any_failure();
    if (!is_connected()) raise(refuse(EINVAL, "call admit() before the first WRITE"));
    if (!lies_within(source, memory_)) {
      raise(refuse(EINVAL, "the source of a WRITE lies outside the sender's registered memory"));
    }
    for (const GroupMember& member : members) {
      if (fits(offset, source.size(), member.size)) continue;
      raise(refuse(EINVAL, "{} bytes at offset {} pass the end of the {} bytes that {} offered",
                   source.size(), offset, member.size, member.name));
    }
  }

  uint64_t post(std::span<const std::byte> source, uint64_t offset, std::optional<uint32_t> immediate) {
    const auto has_room = [&] {
      return incomplete_.empty() || (incomplete_.size() < GroupQueuePair::kDepth &&
                                     incomplete_bytes_ + source.size() <= window_bytes_);
    };
    run_until(has_room, kNever);
    or_give_up(queue_pair().post_write(posted_ + 1, source, offset, immediate));
    incomplete_.push_back(source.size());
    incomplete_bytes_ += source.size();
    return ++posted_;
  }

  void handle_completion(const ibv_wc& completion) override {
    completed_ = completion.wr_id;
    incomplete_bytes_ -= incomplete_.front();
    incomplete_.pop_front();
  }

  bool handle_message(const multicast::control::Message& message) override {
    namespace control = multicast::control;
    if (const auto* count = std::get_if<control::Waiting>(&message)) {
      waiting = count->count;
    } else if (const auto* joined = std::get_if<control::Joined>(&message)) {
      members.push_back({joined->member, joined->name, joined->length});
    } else if (const auto* progress = std::get_if<control::Progress>(&message)) {
      least_mark_ = progress->mark;
    } else if (const auto* departed = std::get_if<control::Departed>(&message)) {
      return handle_departure(*departed);
    } else if (const auto* admitted = std::get_if<control::Admitted>(&message)) {
      window_bytes_ = admitted->window_bytes != 0 ? admitted->window_bytes : SIZE_MAX;
      admitting_ = false;
    } else {
      return false;
    }
    return true;
  }

  bool handle_departure(const multicast::control::Departed& notice) {
    const auto found = std::ranges::find(members, notice.member, &GroupMember::id);
    if (found == members.end()) return false;
    const GroupDeparture departure{*found, notice.failed, notice.reason, notice.mark};
    members.erase(found);
    if (!goes_on_after(departure)) {
      give_up({fmt::format("member {} {}", departure.member.name,
                           departure.failed ? "failed: " + departure.reason : "left the group"),
               EHOSTDOWN});
    }
    if (departure.failed) tell(multicast::control::Drop{notice.member});
    return true;
  }

  bool goes_on_after(const GroupDeparture& departure) {
    try {
      return departure_handler ? departure_handler(departure) : !departure.failed;
    } catch (const std::exception& error) {
      give_up({error.what(), ECANCELED});
    }
  }

  std::span<const std::byte> memory_;
  uint64_t posted_ = 0;
  uint64_t completed_ = 0;
  std::deque<size_t> incomplete_;  ///< The lengths of the requests between the two.
  size_t incomplete_bytes_ = 0;
  size_t window_bytes_ = SIZE_MAX;
  uint64_t least_mark_ = 0;
  bool admitting_ = false;
};

}  // namespace lib

GroupSender::GroupSender(const GroupOptions& options, std::span<const std::byte> memory)
    : core_(std::make_unique<lib::GroupSenderCore>(options, memory)) {}
GroupSender::GroupSender(GroupSender&&) noexcept = default;
GroupSender& GroupSender::operator=(GroupSender&&) noexcept = default;
GroupSender::~GroupSender() = default;

bool GroupSender::admit(size_t count, Timeout timeout) { return core_->admit(count, timeout); }
const std::vector<GroupMember>& GroupSender::members() const { return core_->members; }
size_t GroupSender::waiting() const { return core_->waiting; }
void GroupSender::on_departure(std::function<bool(const GroupDeparture&)> handler) {
  core_->departure_handler = std::move(handler);
}

uint64_t GroupSender::write(std::span<const std::byte> source, uint64_t offset,
                            std::optional<uint32_t> immediate) {
  return core_->write(source, offset, immediate);
}
bool GroupSender::wait(uint64_t write, Timeout timeout) {
  return core_->wait(write, lib::deadline_after(timeout));
}
bool GroupSender::wait_for_mark(uint64_t mark, Timeout timeout) {
  return core_->wait_for_mark(mark, lib::deadline_after(timeout));
}

void GroupSender::close() { core_->close(); }
void GroupSender::abort(const std::string& reason) { core_->leave({true, reason}); }

}  // namespace verbena
