#pragma once

#include <array>
#include <optional>

#include "core/engine/device.hpp"
#include "core/engine/recovery/reorder_buffer.hpp"
#include "core/wire/selective_ack.hpp"

namespace verbena::engine {

/// What a responder adds for selective recovery: the requests that came early, and the reports of them. A
/// report is a piece of the bitmap if both ends agree, and otherwise MELO's list of holes.
class SelectiveResponder {
 public:
  enum class Cause : uint8_t { kArrival, kNewHole, kDuplicate, kTrimmed };

  SelectiveResponder(Device& device, const Route& route, bool sends_bitmaps)
      : early(device.receive_pool, device.holding_area, device.config.recovery.mode == Recovery::kMeloPaper),
        is_paper_(device.config.recovery.mode == Recovery::kMeloPaper),
        sends_bitmaps_(sends_bitmaps),
        reorders_(route.reordering != Duration::zero()) {}

  ReorderBuffer early;

  bool sends_bitmaps() const { return sends_bitmaps_; }
  /// Whether each packet that opens or fills a hole is reported. Where paths reorder, most do.
  bool reports_each_packet() const { return !reorders_ || !sends_bitmaps_; }

  /// Whether one bitmap covers this packet and those that have come since start_report().
  bool fits_report(Span span, uint64_t expected) const;
  bool owes_report() const { return owes_report_; }
  void start_report() { recent_ = {}; }
  ReorderBuffer::Verdict hold(const wire::Packet& packet, Span span, uint64_t expected);

  /// The words of a selective NAK that answers this packet. Nothing if a plain ACK says as much.
  std::optional<std::array<uint64_t, 4>> make_report(Psn answered, Cause cause, uint64_t expected);
  void clear();

 private:
  Span recent_with(Span span, uint64_t expected) const;

  const bool is_paper_;
  const bool sends_bitmaps_;
  const bool reorders_;
  bool owes_report_ = false;
  bool saw_duplicate_ = false;
  Span recent_;
};

}  // namespace verbena::engine
