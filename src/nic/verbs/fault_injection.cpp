#include "nic/verbs/fault_injection.hpp"

#include <algorithm>

#include "nic/runtime/planned_fault.hpp"
#include "nic/verbs/post.hpp"

namespace verbena::nic::verbs {
namespace {

using runtime::PlannedFault;

void announce_fault(std::string_view fault) {
  if (explaining()) Runtime::report(fmt::format("fault on cue: {}", fault));
}

/// One for all the devices of a process. Whichever is open wakes it.
class FaultInjector final : public runtime::Agent {
 public:
  explicit FaultInjector(Runtime& runtime)
      : planned_(runtime.options().planned_faults), start_(runtime.now()) {
    while (Runtime* device = Runtime::current(ports_.size())) {
      ports_.push_back({device});
      device->add_agent(*this);
    }
    set_alarm();
  }

  bool is_inherited() const { return ports_.front().device->inherited(); }

  bool counts_requests() const {
    return std::any_of(planned_.begin(), planned_.end(), [](const PlannedFault& fault) {
      return fault.count != 0 && fault.kind != PlannedFault::Kind::kRegistration &&
             fault.kind != PlannedFault::Kind::kConnection;
    });
  }

  /// The engine sends nothing until the runtime drives it, so a fault just after the post precedes the
  /// request.
  Result<> post(QueuePair& queue_pair, engine::SendRequest& request, Time now) {
    const PlannedFault* failing = find(PlannedFault::Kind::kRequest, requests_ + 1);
    if (failing != nullptr) request.forced_status = failing->status;
    if (auto posted = submit(queue_pair, request, now); !posted) return posted;
    ++requests_;
    if (find(PlannedFault::Kind::kQueuePairError, requests_) != nullptr) break_queue_pair(queue_pair, now);
    if (const PlannedFault* fault = find(PlannedFault::Kind::kPortDown, requests_))
      take_port_down(ports_[queue_pair.runtime.device()], *fault, now);
    return {};
  }

  bool next_registration_fails() {
    return find(PlannedFault::Kind::kRegistration, ++registrations_) != nullptr;
  }
  bool next_connection_fails() { return find(PlannedFault::Kind::kConnection, ++connections_) != nullptr; }

  void handle_timer(Time now) override {
    for (Port& port : ports_) {
      if (now < port.returns_at) continue;
      port.returns_at = kNever;
      if (port.device->set_outage(runtime::Outage::kPlanned, false)) announce_fault("the port comes up");
    }
    const auto due = [&](const PlannedFault& fault) { return deadline_of(fault) <= now; };
    for (const PlannedFault& fault : planned_) {
      if (due(fault))
        fault.kind == PlannedFault::Kind::kPortDown ? take_port_down(ports_.front(), fault, now)
                                                    : break_queue_pairs(now);
    }
    std::erase_if(planned_, due);
    set_alarm();
  }

 private:
  struct Port {
    Runtime* device;
    Time returns_at = kNever;
  };

  const PlannedFault* find(PlannedFault::Kind kind, uint64_t count) const {
    const auto found = std::find_if(planned_.begin(), planned_.end(), [&](const PlannedFault& fault) {
      return fault.kind == kind && fault.count == count;
    });
    return found == planned_.end() ? nullptr : &*found;
  }

  Time deadline_of(const PlannedFault& fault) const {
    return fault.count == 0 ? start_ + fault.delay : kNever;
  }

  void set_alarm() {
    Time alarm = kNever;
    for (const Port& port : ports_) alarm = std::min(alarm, port.returns_at);
    for (const PlannedFault& fault : planned_) alarm = std::min(alarm, deadline_of(fault));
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

  void take_port_down(Port& port, const PlannedFault& fault, Time now) {
    if (port.device->set_outage(runtime::Outage::kPlanned, true)) announce_fault("the port goes down");
    port.returns_at = fault.outage ? now + *fault.outage : kNever;
    set_alarm();
  }

  std::vector<Port> ports_;
  std::vector<PlannedFault> planned_;
  const Time start_;
  uint64_t requests_ = 0;
  uint64_t registrations_ = 0;
  uint64_t connections_ = 0;
};

/// Null without --fault. Like the runtime, never destroyed.
constinit FaultInjector* injector = nullptr;

}  // namespace

void start_fault_injection(Runtime& runtime) {
  if (injector != nullptr && !injector->is_inherited()) return;
  injector = runtime.options().planned_faults.empty() ? nullptr : new FaultInjector(runtime);
}

bool injects_into_requests() { return injector != nullptr && injector->counts_requests(); }

Result<> post_with_faults(QueuePair& queue_pair, engine::SendRequest& request, Time now) {
  if (injector == nullptr) return submit(queue_pair, request, now);
  return injector->post(queue_pair, request, now);
}

Result<> inject_into_registration() {
  if (injector == nullptr || !injector->next_registration_fails()) return {};
  return refuse(ENOMEM, "a fault on cue");
}

bool injects_rejection() {
  if (injector == nullptr || !injector->next_connection_fails()) return false;
  announce_fault("a connection request is rejected");
  return true;
}

}  // namespace verbena::nic::verbs
