#pragma once

#include <functional>
#include <vector>

#include "hosted/runner/egress.hpp"
#include "hosted/runner/slots.hpp"
#include "sim/host/host.hpp"

namespace verbena::hosted {

/// A host with programs. When one of its processes has work, each gets a turn over the same window: the time
/// for which all that will arrive is on the host's links already.
class Station final : public sim::VirtualFunction {
 public:
  /// Runs a process until it ends its turn. False if the run is over.
  using TurnTaker = std::function<bool(uint32_t process)>;

  Station(sim::Host& host, sim::HostContext& context, Exchange& exchange, TurnTaker take_turn);

  void admit(uint32_t process);
  void dismiss(uint32_t process);
  /// A process has work sooner than it had said.
  void wake_at(Picoseconds time);

  /// A request of the running process about its device.
  void answer(Request request, const sim::Program& program);
  /// Takes what the running process has sent. `entry` is its program's index in the scenario.
  void collect_departures(uint32_t entry);

  const Slots& slots() const { return slots_; }
  const Egress& egress() const { return egress_; }
  const engine::Counters& counters() const { return counters_; }

 private:
  /// A frame for the programs, or a copy of a PFC frame.
  struct Arrival {
    sim::Frame frame;
    uint32_t port = 0;
  };

  void begin_wake() override;
  void end_wake() override;

  bool has_due_arrival() const;
  Picoseconds find_window_end();
  void take_arrivals(Picoseconds end);
  void run_window();
  /// False if there is nothing for the process.
  bool post_arrivals(uint32_t slot);
  void post_port_states(uint32_t slot);

  bool open_device(ProcessEntry& process);
  void close_device(ProcessEntry& process);
  void find_way(DeviceRequest& request, const sim::Program& program);

  sim::Host& host_;
  sim::Network& network_;
  sim::Transport& transport_;
  Exchange& exchange_;
  TurnTaker take_turn_;
  Slots slots_;
  Egress egress_;
  std::vector<uint32_t> processes_;
  Picoseconds longest_window_;
  Picoseconds due_ = kEndOfTime;
  Picoseconds reached_ = 0;  ///< The end of the last window.
  uint32_t routes_epoch_ = 0;
  std::vector<Arrival> arrivals_;
  std::vector<sim::Frame> looped_back_;  ///< From one process of the host to another.
  engine::Counters counters_;            ///< Of the devices that have closed.
};

}  // namespace verbena::hosted
