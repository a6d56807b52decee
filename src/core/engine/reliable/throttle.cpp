#include "core/engine/reliable/throttle.hpp"

namespace verbena::engine {
namespace {

constexpr uint64_t kMaxReadPiece = 1 << 14;
constexpr uint64_t kMinPacedReadPiece = 16;

}  // namespace

void Throttle::start(std::unique_ptr<congestion::Controller> controller, RoundTrip& round_trip) {
  controller_ = std::move(controller);
  if (controller_ && controller_->follows_delay()) round_trip.time_all();
}

uint64_t Throttle::congestion_room() const {
  if (!controller_ || controller_->window() == congestion::kNoWindow) return kUnlimited;
  if (congestion_window_full()) return 0;
  const uint64_t bytes = controller_->window() - in_flight_.bytes;
  return bytes <= mtu_ ? 1 : (bytes - 1) / mtu_ + 1;
}

uint64_t Throttle::read_piece(uint64_t depth, const RoundTrip& round_trip) const {
  uint64_t piece = kMaxReadPiece;
  if (window_.limited()) piece = std::min(piece, window_.size(mtu_) / std::min<uint64_t>(depth, 4));
  if (controller_) {
    piece = std::min(piece, controller_->window() / mtu_ / std::min<uint64_t>(depth, 8));
    // The responder sends a piece at its line rate. With few outstanding it idles between them, so they are
    // longer.
    const double round_trip_bytes =
        controller_->rate() / 8 * std::chrono::duration<double>(round_trip.least()).count();
    const uint64_t round_trips = depth < 4 ? 16 : 4;
    const uint64_t paced = static_cast<uint64_t>(round_trip_bytes) * round_trips / depth / mtu_;
    if (controller_->rate() > 0) piece = std::min(piece, std::max(paced, kMinPacedReadPiece));
  }
  return std::max<uint64_t>(piece, 1);
}

void Throttle::note_answer(congestion::Feedback feedback, Volume arrived, Volume in_flight,
                           const RoundTrip& round_trip, Time now) {
  const Volume before = arrived_;
  arrived_ = {std::max(before.packets, arrived.packets), std::max(before.bytes, arrived.bytes)};
  feedback.delivered = arrived_.bytes - before.bytes;
  feedback.in_flight = in_flight.bytes;
  marks_ += feedback.marked;
  if (window_.limited())
    window_.note_arrived(arrived_.packets - before.packets, feedback.delivered, round_trip, now);
  set_in_flight(in_flight, now);
  if (controller_) controller_->handle_feedback(feedback, now);
}

FlowState Throttle::state(const RoundTrip& round_trip) const {
  FlowState state{.round_trip = round_trip.smoothed(), .bytes_in_flight = in_flight_.bytes, .marks = marks_};
  if (!controller_) return state;
  state.rate = {static_cast<uint64_t>(controller_->rate())};
  if (controller_->window() != congestion::kNoWindow) state.window_bytes = controller_->window();
  return state;
}

}  // namespace verbena::engine
