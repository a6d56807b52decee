#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "sim/fabric/balancing.hpp"
#include "sim/fabric/queue_sampler.hpp"
#include "sim/fabric/watchdog.hpp"
#include "sim/model/workload.hpp"

namespace verbena::sim {

class Network;

/// A shared-buffer switch with priorities, ECN, PFC, trimming and telemetry.
///
/// Like a host, it runs ahead by the delay of its links. A port's departures are no events either: they are
/// made up, each at its own time, when the next frame comes for that port or the run ahead ends. Until then
/// the buffer looks fuller than it is. So near a threshold, and while it pauses anyone, the switch first
/// brings all ports up to date.
class Switch {
 public:
  Switch(NodeId id, Network& network, const SharedBuffer& buffer);

  const SharedBuffer& buffer() const { return buffer_; }
  /// Programs need the present time, so from now on the switch does not run ahead.
  uint32_t install(SwitchProgram program) {
    programs_.push_back(std::move(program));
    return programs_.size() - 1;
  }

  void handle_wake(Wake& wake);
  /// Runs as far ahead as it can. All that it sends before the time that it returns is then on its links.
  Picoseconds advance();
  void emit(const wire::Packet& packet);
  /// Its link has gone down or come up: what waits for it is lost, and so are its pauses.
  void reset(Port& port);

 private:
  Picoseconds horizon() const;
  void set_alarm();

  /// A PFC frame, or one whose source route is used up.
  [[gnu::noinline]] void handle_unrouted(Frame frame);
  void handle_pause_frame(Port& port, Frame frame);
  /// Gives up on the pauses that have lasted too long.
  [[gnu::noinline]] void run_watchdog();
  void flush(Port& port, uint8_t priority);
  void run_program(Frame frame);
  void look_up_and_forward(Frame frame);
  void forward(Port& port, Frame frame);
  [[gnu::noinline]] void note_queue_change(const Port& port, Picoseconds now);
  void enqueue(Port& port, Frame frame);
  /// Takes room for the frame in the buffer, if there is any.
  bool admit(Port& port, Frame frame);
  /// Trims or drops a frame that its queue does not take.
  [[gnu::noinline]] void refuse(Port& port, Frame frame);
  [[gnu::noinline]] bool admit_under_pressure(Port& port, Frame frame);

  /// Both make up the departures before `time`: of one port, and of all.
  void drain(Port& port, Picoseconds time);
  [[gnu::noinline]] void catch_up(Picoseconds time);
  void depart(Port& port);
  Frame dequeue(Port& port, uint8_t priority, Picoseconds now);
  void release(Port& port, Frame frame, Picoseconds now);
  bool should_mark(const Port& port, uint64_t queue_bytes);
  void send(Port& port, Frame frame, Picoseconds start);
  [[gnu::noinline]] void stamp(const Port& port, wire::Telemetry& telemetry, Picoseconds start) const;
  [[gnu::noinline]] void send_pause(Port& port, uint8_t priority, bool pause, Picoseconds now);

  Network& network_;
  std::vector<Port*> ports_;
  std::vector<Port*> backlogged_;  ///< Those that may have frames in their queues.
  SharedBuffer buffer_;
  uint32_t pauses_in_force_ = 0;
  PrioritySet strict_;
  PrioritySet unmetered_;
  bool pfc_;
  bool watched_;  ///< Whether a sampler or a trace may need to hear of its queues.
  Receiver receiver_;
  Picoseconds lead_ = kEndOfTime / 2;  ///< How far it may run ahead.
  PauseWatchdog watchdog_;
  std::unique_ptr<HopChooser> chooser_;  ///< Null: ECMP.
  NodeId id_;
  std::vector<SwitchProgram> programs_;
  std::optional<Frame> program_input_;  ///< While the program runs.
};

}  // namespace verbena::sim
