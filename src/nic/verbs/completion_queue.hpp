#pragma once

#include "core/engine/completion_queue.hpp"
#include "nic/verbs/event_queue.hpp"

namespace verbena::nic::verbs {

struct Channel final : Object, ibv_comp_channel {
  Channel(Runtime& its_runtime, ibv_context* its_context, std::shared_ptr<EventQueue> its_events);

  std::string describe() const override;

  const std::shared_ptr<EventQueue> events;
};

/// Every one is extended; ibv_cq is the first part of ibv_cq_ex.
struct CompletionQueue final : Object, ibv_cq_ex {
  CompletionQueue(Runtime& its_runtime, ibv_context* its_context, const ibv_cq_init_attr_ex& attributes);

  static CompletionQueue* of(ibv_cq* verbs) { return of(reinterpret_cast<ibv_cq_ex*>(verbs)); }
  static CompletionQueue* of(ibv_cq_ex* verbs) { return static_cast<CompletionQueue*>(verbs); }
  ibv_cq* verbs() { return ibv_cq_ex_to_cq(this); }
  Channel* event_channel() const { return static_cast<Channel*>(channel); }

  Result<> release() override;
  std::string describe() const override;
  /// With the lock held. A program that arms the queue, or gets its event, must find all that came before.
  void reveal_all() {
    if (is_watched) revealed_until = runtime.now();
  }

  const bool ignores_overrun;
  const bool is_watched;  ///< By --strict or --timing adverse.
  // Adverse timing hides a later completion until it is so old.
  Time revealed_until;
  Duration hidden_for{};
  std::atomic<unsigned> adverse_polls = 0;
  engine::CompletionQueue entries;
  /// Held from ibv_start_poll to ibv_end_poll. It guards `current`.
  runtime::Lock poll_lock;
  engine::Completion current;
};

/// Sets the entries that ibv_start_poll and the readers of fields jump through.
void install_extended_poll_calls(ibv_cq_ex& calls);

}  // namespace verbena::nic::verbs
