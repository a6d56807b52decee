#include "nic/verbs/cues.hpp"

#include <algorithm>

#include "nic/runtime/cue.hpp"
#include "nic/verbs/post.hpp"

namespace verbena::nic::verbs {
namespace {

using runtime::Cue;

void announce_fault(std::string_view fault) {
  if (explaining()) Runtime::report(fmt::format("fault on cue: {}", fault));
}

/// One for all the devices of a process. Whichever is open wakes it.
class CuePlayer final : public runtime::Agent {
 public:
  explicit CuePlayer(Runtime& runtime) : cues_(runtime.options().cues), start_(runtime.now()) {
    while (Runtime* device = Runtime::current(ports_.size())) {
      ports_.push_back({device});
      device->add_agent(*this);
    }
    set_alarm();
  }

  bool is_inherited() const { return ports_.front().device->inherited(); }

  bool counts_requests() const {
    return std::any_of(cues_.begin(), cues_.end(), [](const Cue& cue) {
      return cue.count != 0 && cue.kind != Cue::Kind::kRegistration && cue.kind != Cue::Kind::kConnection;
    });
  }

  /// The engine sends nothing until the runtime drives it, so a fault just after the post precedes the
  /// request.
  Result<> post(QueuePair& queue_pair, engine::SendRequest& request, Time now) {
    const Cue* failing = find(Cue::Kind::kRequest, requests_ + 1);
    if (failing != nullptr) request.forced_status = failing->status;
    if (auto posted = submit(queue_pair, request, now); !posted) return posted;
    ++requests_;
    if (find(Cue::Kind::kQueuePairError, requests_) != nullptr) break_queue_pair(queue_pair, now);
    if (const Cue* cue = find(Cue::Kind::kPortDown, requests_))
      take_port_down(ports_[queue_pair.runtime.device()], *cue, now);
    return {};
  }

  bool next_registration_fails() { return find(Cue::Kind::kRegistration, ++registrations_) != nullptr; }
  bool next_connection_fails() { return find(Cue::Kind::kConnection, ++connections_) != nullptr; }

  void handle_timer(Time now) override {
    for (Port& port : ports_) {
      if (now < port.returns_at) continue;
      port.returns_at = kNever;
      if (port.device->set_outage(runtime::Outage::kCue, false)) announce_fault("the port comes up");
    }
    const auto due = [&](const Cue& cue) { return deadline_of(cue) <= now; };
    for (const Cue& cue : cues_) {
      if (due(cue))
        cue.kind == Cue::Kind::kPortDown ? take_port_down(ports_.front(), cue, now) : break_queue_pairs(now);
    }
    std::erase_if(cues_, due);
    set_alarm();
  }

 private:
  struct Port {
    Runtime* device;
    Time returns_at = kNever;
  };

  const Cue* find(Cue::Kind kind, uint64_t count) const {
    const auto found = std::find_if(cues_.begin(), cues_.end(),
                                    [&](const Cue& cue) { return cue.kind == kind && cue.count == count; });
    return found == cues_.end() ? nullptr : &*found;
  }

  Time deadline_of(const Cue& cue) const { return cue.count == 0 ? start_ + cue.delay : kNever; }

  void set_alarm() {
    Time alarm = kNever;
    for (const Port& port : ports_) alarm = std::min(alarm, port.returns_at);
    for (const Cue& cue : cues_) alarm = std::min(alarm, deadline_of(cue));
    for (const Port& port : ports_) port.device->wake_at(*this, alarm);
  }

  static void break_queue_pair(QueuePair& queue_pair, Time now) {
    announce_fault(queue_pair.describe() + " goes to the error state");
    queue_pair.runtime.nic().fail_queue_pair(*queue_pair.transport, now);
  }

  /// Those that can receive.
  static void break_queue_pairs(Time now) {
    for_each_object(Object::Kind::kQueuePair, [&](Object& object) {
      auto& queue_pair = static_cast<QueuePair&>(object);
      if (queue_pair.runtime.inherited() || queue_pair.transport == nullptr) return;
      const engine::State state = engine::Nic::query(*queue_pair.transport).state;
      if (state >= engine::State::kReadyToReceive && state != engine::State::kError)
        break_queue_pair(queue_pair, now);
    });
  }

  void take_port_down(Port& port, const Cue& cue, Time now) {
    if (port.device->set_outage(runtime::Outage::kCue, true)) announce_fault("the port goes down");
    port.returns_at = cue.outage ? now + *cue.outage : kNever;
    set_alarm();
  }

  std::vector<Port> ports_;
  std::vector<Cue> cues_;
  const Time start_;
  uint64_t requests_ = 0;
  uint64_t registrations_ = 0;
  uint64_t connections_ = 0;
};

/// Null without cues. Like the runtime, never destroyed.
constinit CuePlayer* cue_player = nullptr;

}  // namespace

void start_cues(Runtime& runtime) {
  if (cue_player != nullptr && !cue_player->is_inherited()) return;
  cue_player = runtime.options().cues.empty() ? nullptr : new CuePlayer(runtime);
}

bool has_request_cues() { return cue_player != nullptr && cue_player->counts_requests(); }

Result<> post_with_cues(QueuePair& queue_pair, engine::SendRequest& request, Time now) {
  if (cue_player == nullptr) return submit(queue_pair, request, now);
  return cue_player->post(queue_pair, request, now);
}

Result<> fail_registration_on_cue() {
  if (cue_player == nullptr || !cue_player->next_registration_fails()) return {};
  return refuse(ENOMEM, "a fault on cue");
}

bool refuse_connection_on_cue() {
  if (cue_player == nullptr || !cue_player->next_connection_fails()) return false;
  announce_fault("a connection request is rejected");
  return true;
}

}  // namespace verbena::nic::verbs
