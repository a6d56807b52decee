#pragma once

#include "core/engine/queue_pair.hpp"
#include "core/engine/reliable/selective_requester.hpp"
#include "core/engine/reliable/stream.hpp"

namespace verbena::engine {

/// Turns one answer from an RC responder into completions, and says what the requester must do next. It sends
/// nothing, and may fail the queue pair.
class Completer {
 public:
  enum class Verdict : uint8_t {
    kCarryOn,
    kStale,     ///< It answers nothing that is outstanding.
    kGoBack,    ///< Send again from the oldest packet.
    kNotReady,  ///< The same, after the pause that the RNR NAK names.
  };

  /// `selective` is null under go-back-N.
  Completer(QueuePair& queue_pair, Stream& stream, SelectiveRequester* selective, Time now)
      : queue_pair_(queue_pair), stream_(stream), selective_(selective), now_(now) {}

  Verdict handle(const wire::Packet& answer);
  /// After handle(): the packet that drew the answer, if the answer shows it. Otherwise 0.
  uint64_t cause() const { return cause_; }

 private:
  Verdict handle_acknowledgement(wire::Syndrome syndrome, uint64_t count);
  Verdict handle_selective_nak(const wire::Packet& packet, uint64_t count);
  Verdict handle_selective_ack(const wire::Packet& packet, const wire::SelectiveAck& ack, uint64_t count);
  /// Takes what a selective report acknowledges. False if a missing response calls for going back.
  bool complete_reported(uint64_t count);
  Verdict handle_trimmed_response(uint64_t count);
  Verdict handle_response(const wire::Packet& packet, uint64_t count);
  Verdict hold_response(const wire::Packet& packet, uint64_t count);
  /// Takes a response that starts at the oldest packet. False if the queue pair has failed.
  bool take_response(const wire::Packet& packet);
  /// Completes what the responder has run. False if a missing response stands in the way.
  bool complete_executed(uint64_t end);
  Verdict handle_missing_response(Span arrived);
  Verdict go_back_once() const { return stream_.gap_is_news() ? Verdict::kGoBack : Verdict::kCarryOn; }

  QueuePair& queue_pair_;
  Stream& stream_;
  SelectiveRequester* selective_;
  Time now_;
  uint64_t cause_ = 0;
};

}  // namespace verbena::engine
