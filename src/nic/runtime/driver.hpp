#pragma once

#include <atomic>
#include <memory>
#include <new>
#include <optional>
#include <vector>

#include "core/engine/nic.hpp"
#include "nic/link/port.hpp"
#include "nic/runtime/hooks.hpp"
#include "nic/runtime/options.hpp"
#include "nic/runtime/scrambler.hpp"
#include "nic/status/counters_file.hpp"
#include "os/fast_clock.hpp"

namespace verbena::nic::runtime {

/// Joins the engine to the port and to the layers above. Progress decides who takes these steps, and when.
class Driver final : engine::Host, link::Receiver {
 public:
  /// For how long after its last packet pollers still read the UDP socket, which costs a system call.
  static constexpr Duration kUdpStaysWarm = std::chrono::milliseconds(50);

  explicit Driver(Options options);
  /// Takes a slot and the links, and starts the engine afresh.
  Result<> open();
  void close();
  /// Flushes the capture, and adds the counters to their file, once for each opening.
  void write_files();

  const Options& options() const { return options_; }
  Time now() { return clock_.now(); }
  Time last_reading() const { return clock_.last_reading(); }
  engine::Nic& nic() { return *nic_; }
  /// Null while the device is closed, and in a forked child.
  link::Port* port() { return port_.get(); }
  const link::Addresses& addresses() const { return addresses_; }
  uint8_t slot() const { return slot_; }
  std::vector<CounterValue> counters() const;
  bool set_outage(Outage outage, bool lasts);
  bool is_port_up() const { return outages_ == 0; }

  void set_event_handler(EventHandler& handler) { events_ = &handler; }
  void add_agent(Agent& agent) { agents_.push_back({&agent, kNever}); }
  void wake_at(Agent& agent, Time deadline);

  // The steps. They need the port.

  /// True if anything came.
  bool receive(Time now, bool with_udp) {
    now_ = now;
    return survive([&] {
      const bool received = port_->receive_shared();
      return (with_udp && port_->receive_udp(now)) || received;
    });
  }
  /// Gives each busy transmit queue a bounded turn. True if anything was sent.
  bool transmit(Time now) {
    return survive([&] { return take_turns(now, true); });
  }
  /// The same, but the packets wait in their links for the next transmit(). A ring gives them up even if this
  /// process is killed before that.
  bool stage(Time now) {
    return survive([&] { return take_turns(now, false); });
  }
  bool udp_is_warm(Time now) const { return now - port_->udp_used_at() < kUdpStaysWarm; }
  void handle_timers(Time now);
  Time next_deadline() const;

  enum class Backlog : uint8_t { kNothing, kAcknowledgements, kData };
  Backlog backlog();
  /// Whether a one-packet WRITE has come since this was last asked.
  bool take_short_write() { return std::exchange(short_write_came_, false); }

  /// When the last packet came that asked for an acknowledgement, unless this device has had no peer but
  /// itself.
  Time requested_at() const { return has_other_peers_ ? requested_at_ : Time(); }

  void handle_fork();
  void handle_exit(Time now);
  bool agents_have_work() const;

 private:
  struct TimedAgent {
    Agent* agent;
    Time deadline;
  };

  bool take_turns(Time now, bool flushes);
  /// Takes a step, which says whether it did anything. If even the reserve of memory runs out, the step stops
  /// half-way, so the queue pairs must fail.
  template <typename Step>
  bool survive(Step step) {
    try {
      return step();
    } catch (const std::bad_alloc&) {
      fail_queue_pairs();
      return false;
    }
  }
  [[gnu::cold, gnu::noinline]] void fail_queue_pairs();
  void wake_agents(Time now);

  engine::Route route(wire::Qpn local, const wire::Path& path, wire::Qpn remote) override;
  engine::PeerSilence judge_silence(const wire::Path& path, wire::Qpn remote, Time sent_at,
                                    Time quiet_since) override;
  std::unique_ptr<engine::congestion::Controller> make_controller(
      wire::Qpn local, const engine::Attributes& attributes) override;
  bool copy(void* to, const void* from, size_t bytes) override;
  std::optional<uint64_t> fetch_add(uint64_t* target, uint64_t addend) override;
  std::optional<uint64_t> compare_swap(uint64_t* target, uint64_t expected, uint64_t desired) override;
  void handle_completion_event(engine::CompletionQueue& queue) override;
  void handle_event(engine::EventType type, void* owner) override;
  void handle_management_datagram(const wire::Packet& packet) override;
  void explain(wire::Qpn queue_pair, std::string_view cause) override;

  void handle_batch(wire::Batch batch) override;
  void start_round(engine::TxQueueId tx_queue) override { nic_->start_round(tx_queue); }
  bool round_is_over(engine::TxQueueId tx_queue) override {
    return staged_.empty() && nic_->round_is_over(tx_queue);
  }
  std::string describe() override;
  bool handle_fault_command(const link::FaultCommand& command) override;
  void handle_tx_queue_change(engine::TxQueueId tx_queue, const engine::TxQueueConfig& config) override {
    nic_->configure_tx_queue(tx_queue, config);
  }
  void explain(std::string_view cause) override;

  std::optional<engine::Nic> nic_;
  std::unique_ptr<link::Port> port_;
  std::vector<link::Outlet*> staged_;
  os::FastClock clock_;
  Time now_;
  Time requested_at_;
  Time agents_deadline_ = kNever;
  bool short_write_came_ = false;
  std::optional<Scrambler> scrambler_;
  bool scrambles_ = false;  ///< The batch that is being handled.
  bool has_other_peers_ = false;
  EventHandler* events_ = nullptr;
  /// Waits here until the engine has returned, since agents may call it.
  std::optional<wire::Mad> arrived_mad_;
  std::vector<TimedAgent> agents_;
  std::vector<TimedAgent> inherited_agents_;  ///< Never called. A leak checker must find them.
  Options options_;
  std::optional<status::CountersFile> counters_file_;
  link::Addresses addresses_;
  uint8_t slot_ = 0;
  std::atomic<unsigned> outages_ = 0;
};

}  // namespace verbena::nic::runtime
