#pragma once

#include "core/engine/device.hpp"
#include "core/engine/recovery/reorder_buffer.hpp"
#include "core/engine/recovery/repair.hpp"
#include "core/engine/reliable/stream.hpp"

namespace verbena::engine {

/// What a requester adds for selective recovery. The responder names lost requests; lost responses it has to
/// find itself, as gaps in those that arrive.
class SelectiveRequester {
 public:
  SelectiveRequester(Device& device, Duration round_trip)
      : repair(device.send_pool, device.config.recovery, round_trip),
        early_responses(device.receive_pool, device.holding_area,
                        device.config.recovery.mode == Recovery::kMeloPaper) {}

  Repair repair;
  ReorderBuffer early_responses;

  /// The responder has answered `arrived`, so the responses before it that we lack are lost or late.
  /// False if the pool is short.
  bool mark_missing_responses(const Stream& stream, Span arrived, Time now);
  /// Marks what a long silence suggests was lost. False if the pool is short.
  bool probe(const Stream& stream);
  void reset();

 private:
  /// Calls `mark` for the parts of `span` that are responses.
  template <typename Mark>
  static bool for_each_response(const Stream& stream, Span span, Mark mark);

  uint64_t responses_seen_ = 0;  ///< Each response before this has arrived or been marked.
};

}  // namespace verbena::engine
