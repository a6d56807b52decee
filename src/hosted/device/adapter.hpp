#pragma once

#include <any>
#include <map>
#include <optional>
#include <vector>

#include "hosted/device/ports.hpp"
#include "hosted/device/tracer.hpp"
#include "nic/runtime/hooks.hpp"

namespace verbena::hosted::device {

/// Asks the simulator about the device. The results are in the answer, until the next request.
const DeviceRequest& ask_about_device(Request request, uint64_t number, const wire::Path& path = {});

/// The NIC of a process in virtual time: it joins the engine to the host's ports, and to the verbs above.
class Adapter : private engine::Host {
 public:
  /// Takes a slot at the host. Nothing of an earlier opening stays, but the agents.
  Result<> open(bool explain);
  /// In a forked child it stays open, but no packet comes or goes.
  void disown();
  void close();

  engine::Nic* nic() { return nic_ ? &*nic_ : nullptr; }
  /// Only while it is open.
  Ports& ports() { return *ports_; }  // NOLINT(bugprone-unchecked-optional-access)
  const engine::NicConfig& config() const { return config_; }

  void set_event_handler(nic::runtime::EventHandler& handler) { events_ = &handler; }
  nic::runtime::EventHandler* event_handler() const { return events_; }
  void add_agent(nic::runtime::Agent& agent) { agents_.emplace_back(&agent, kNever); }
  void wake_at(nic::runtime::Agent& agent, Time deadline);
  /// A copy, since a hook may add one.
  std::vector<nic::runtime::Agent*> agents() const;

  void send_mad(const wire::Path& path, const wire::Mad& mad);

  Picoseconds next_step();
  void step();
  /// Leaves the counters where the simulator finds them, however the process ends.
  void publish_counters();

 protected:
  ~Adapter() = default;

 private:
  engine::Route route(wire::Qpn local, const wire::Path& path, wire::Qpn remote) override;
  std::unique_ptr<engine::congestion::Controller> make_controller(
      wire::Qpn local, const engine::Attributes& attributes) override;
  std::unique_ptr<engine::congestion::Receiver> make_receiver(wire::Qpn local,
                                                              const engine::Attributes& attributes) override;
  bool copy(void* to, const void* from, size_t bytes) override;
  std::optional<uint64_t> fetch_add(uint64_t* target, uint64_t addend) override;
  std::optional<uint64_t> compare_swap(uint64_t* target, uint64_t expected, uint64_t desired) override;
  void handle_completion_event(engine::CompletionQueue& queue) override;
  void handle_event(engine::EventType type, void* owner) override;
  void handle_management_datagram(const wire::Packet& packet) override;
  void handle_state_touch(wire::Qpn queue_pair) override;
  void handle_timeout(wire::Qpn queue_pair) override;
  void explain(wire::Qpn queue_pair, std::string_view cause) override;

  const DeviceRequest& way_for(const wire::Path& path);
  engine::congestion::Context context_for(const engine::Attributes& attributes);
  void receive(const wire::Packet& packet, Time now);
  void wake_agents(Time now);
  /// Wakes the threads that poll, if there is anything new for them.
  void show_effects(Picoseconds time);

  engine::NicConfig config_;
  engine::congestion::Config congestion_;
  std::array<std::any, sim::kMaxProgramPorts> receivers_;  ///< What the receivers' halves on each port share.
  std::optional<engine::Nic> nic_;
  std::optional<Ports> ports_;
  Tracer tracer_;
  std::map<std::tuple<wire::Address, uint16_t, uint8_t>, DeviceRequest> ways_;

  nic::runtime::EventHandler* events_ = nullptr;
  std::vector<std::pair<nic::runtime::Agent*, Time>> agents_;
  Time agents_deadline_ = kNever;
  /// Waits here until the engine has returned, since agents may call it.
  std::optional<wire::Mad> arrived_mad_;
  bool wrote_memory_ = false;
  uint64_t outcomes_shown_ = 0;
};

}  // namespace verbena::hosted::device
