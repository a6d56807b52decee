#pragma once

#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "core/base/random.hpp"
#include "nic/verbs/event_queue.hpp"

namespace verbena::nic::verbs {

struct QueuePair;

/// --timing adverse: holds sends, completions and events back for as long as a correct program can bear it.
///
/// Sends gather until the program has begun to wait, and a little longer. Then the queue pairs start one by
/// one, mostly the last first. One of these serves one device; call it with the lock held.
class AdverseTiming final : public runtime::Agent {
 public:
  /// Null without the option.
  static AdverseTiming* of(const Runtime& runtime);
  /// When a device first opens.
  static void start(Runtime& runtime);

  /// Refuses what the engine would.
  Result<> hold(QueuePair& queue_pair, const engine::SendRequest& request, Time now);
  /// Gives the engine all that the queue pair has posted, before it is modified or destroyed.
  void release(QueuePair& queue_pair);
  /// The program polls or arms a completion queue.
  void note_waiting(Time now);

  /// How long the next completion of a queue stays hidden.
  Duration completion_delay();
  void delay(std::shared_ptr<EventQueue> queue, EventQueue::Event event);
  /// Drops the events of an object that is gone.
  void forget(const Object& source);

 private:
  /// A request with copies of all that it points to.
  struct HeldSend {
    engine::SendRequest request;
    std::vector<engine::Segment> segments;
    std::vector<std::byte> inline_bytes;
    engine::DatagramTarget datagram;
    engine::WindowBinding binding;
  };
  /// So many of a queue pair's oldest sends.
  struct Turn {
    QueuePair* queue_pair;
    size_t sends;
  };
  struct LateEvent {
    Time due;
    std::shared_ptr<EventQueue> queue;
    EventQueue::Event event;
  };

  explicit AdverseTiming(Runtime& runtime);

  Duration between(Duration least, Duration most);
  void close_round(Time now);
  void start_sends(const Turn& turn, Time now);
  void set_alarm();
  void handle_timer(Time now) override;
  void handle_exit(Time now) override;

  Runtime& runtime_;
  Random random_;
  std::map<QueuePair*, std::deque<HeldSend>> held_;
  std::vector<Turn> gathering_;
  Time round_closes_ = kNever;
  bool program_waits_ = false;
  std::deque<Turn> leaving_;
  Time next_turn_ = kNever;
  std::deque<LateEvent> events_;
};

}  // namespace verbena::nic::verbs
