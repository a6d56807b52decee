#include "nic/link/faults.hpp"

#include <algorithm>

#include "core/base/ring.hpp"
#include "core/wire/framing.hpp"
#include "os/guarded.hpp"

namespace verbena::nic::link {
namespace {

using namespace std::chrono_literals;

/// Preamble, header, checksum and the gap between frames.
constexpr uint32_t kEthernetFramingBytes = 38;
/// How far a sender may run ahead of the wire, so that the wire stays busy while the sender is not running.
constexpr Duration kWireLead = 1ms;
/// How long a reordered packet waits for others to overtake it.
constexpr Duration kReorderPatience = 100us;
constexpr uint32_t kMostOvertakers = 3;
/// How soon to try an outlet again that had no room.
constexpr Duration kFullOutletPause = 200us;
constexpr uint32_t kMostHeldPackets = 1 << 14;
constexpr uint32_t kGateBatchPackets = 64;
constexpr uint32_t kGateBatchBytes = kGateBatchPackets * wire::kMaxPayloadBytes;

struct HeldPacket {
  wire::Packet packet;
  std::vector<std::byte> payload;
  Time due;
  uint32_t overtakers = 0;  ///< How many later packets are still to leave before it.
};

}  // namespace

/// send() -> line_, in order of time -> the next outlet
///                                  \-> aside_, until overtaken -/
class FaultStage::Gate final : public Outlet {
 public:
  Gate(FaultStage& stage, Outlet& next) : stage_(stage), next_(next) { stage.gates_.push_back(this); }
  ~Gate() override { std::erase(stage_.gates_, this); }

  void begin(Time now) override {
    now_ = now;
    release(now);
    const uint32_t wire_room = stage_.wire_room(now);
    const bool open = wire_room > 0 && retry_at_ <= now && line_.size() < kMostHeldPackets;
    room_packets = open ? kGateBatchPackets : 0;
    room_bytes = std::max(wire_room, wire::kMaxPayloadBytes);
    wire_opens_at_ = wire_room > 0 ? kNever : stage_.wire_free_at_ - kWireLead / 2;
  }

  bool send(const wire::Packet& packet) override {
    wire::Packet burst = packet;
    if (packet.payload != nullptr && packet.length > 0) {
      if (stage_.burst_.size() < packet.length) stage_.burst_.resize(packet.length);
      if (!os::guarded_copy(stage_.burst_.data(), packet.payload, packet.length)) return false;
      burst.payload = stage_.burst_.data();
    }
    for (uint32_t index = 0; index < burst.count; ++index) admit(wire::slice(burst, index));
    room_packets -= std::min(room_packets, burst.count);
    room_bytes -= std::min(room_bytes, burst.length);
    if (room_bytes < wire::kMaxPayloadBytes) room_packets = 0;
    return true;
  }

  void flush() override { release(now_); }

  Time next_deadline() const {
    Time due = line_.empty() ? kNever : line_.front().due;
    for (const HeldPacket& held : aside_) due = std::min(due, held.due);
    return std::min(wire_opens_at_, std::max(due, retry_at_));
  }

  void release(Time now) {
    now_ = std::max(now_, now);
    if (next_deadline() > now) return;
    if (wire_opens_at_ <= now) wire_opens_at_ = kNever;
    next_.begin(now);
    const auto is_full = [&] { return next_.room_packets == 0 || next_.room_bytes == 0; };
    while (!is_full() && release_one(now)) {
    }
    const bool filled = is_full();
    next_.flush();
    if (filled) next_.begin(now);
    retry_at_ = filled && is_full() && !(line_.empty() && aside_.empty()) ? now + kFullOutletPause : Time{};
  }

 private:
  void admit(const wire::Packet& packet) {
    const Faults& faults = stage_.faults_;
    Random& random = stage_.random_;
    Counters& counters = stage_.counters_;
    const Time due = stage_.serialise(packet, now_) + faults.delay;
    if (random.chance(faults.loss)) {
      ++counters.packets_lost_by_fault;
      return;
    }
    const bool reordered = random.chance(faults.reorder);
    counters.packets_reordered_by_fault += reordered;
    hold(packet, due, reordered ? 1 + random.below(kMostOvertakers) : 0);
    if (random.chance(faults.duplicate)) {
      ++counters.packets_duplicated_by_fault;
      hold(packet, due, 0);
    }
  }

  void hold(const wire::Packet& packet, Time due, uint32_t overtakers) {
    if (line_.size() >= 2 * kMostHeldPackets) {
      ++stage_.counters_.packets_undeliverable;
      return;
    }
    HeldPacket& held = line_.append();
    held.packet = packet;
    held.packet.telemetry = nullptr;
    held.due = due;
    held.overtakers = overtakers;
    if (packet.payload == nullptr) return;
    held.payload.assign(packet.payload, packet.payload + packet.length);
    held.packet.payload = held.payload.data();
  }

  /// False if nothing is due.
  bool release_one(Time now) {
    const bool line_is_due = !line_.empty() && line_.front().due <= now;
    const auto late = std::ranges::find_if(aside_, [&](const HeldPacket& held) {
      return held.overtakers == 0 || (!line_is_due && held.due <= now);
    });
    if (late != aside_.end()) {
      next_.send(late->packet);
      aside_.erase(late);
      return true;
    }
    if (!line_is_due) return false;
    HeldPacket& first = line_.front();
    for (HeldPacket& held : aside_) --held.overtakers;
    if (first.overtakers == 0) {
      next_.send(first.packet);
    } else {
      first.due = now + kReorderPatience;
      aside_.push_back(std::move(first));
    }
    line_.pop_front();
    return true;
  }

  FaultStage& stage_;
  Outlet& next_;
  Ring<HeldPacket> line_;
  std::vector<HeldPacket> aside_;
  Time now_{};
  Time retry_at_{};
  Time wire_opens_at_ =
      kNever;  ///< Set while a sender waits for the wire, which lost packets may be filling.
};

std::unique_ptr<Outlet> FaultStage::wrap(Outlet& next) { return std::make_unique<Gate>(*this, next); }

Time FaultStage::next_deadline() const {
  Time deadline = kNever;
  for (const Gate* gate : gates_) deadline = std::min(deadline, gate->next_deadline());
  return deadline;
}

void FaultStage::release(Time now) {
  for (Gate* gate : gates_) gate->release(now);
}

Time FaultStage::serialise(const wire::Packet& packet, Time now) {
  if (faults_.rate.bits_per_second == 0) return now;
  const uint32_t bytes =
      kEthernetFramingBytes + wire::envelope_bytes(packet.path.destination) + wire::encoded_bytes(packet);
  const double nanoseconds = wire_fraction_ + faults_.rate.nanoseconds_for(bytes);
  const Duration whole(static_cast<int64_t>(nanoseconds));
  wire_fraction_ = nanoseconds - static_cast<double>(whole.count());
  return wire_free_at_ = std::max(wire_free_at_, now) + whole;
}

uint32_t FaultStage::wire_room(Time now) const {
  if (faults_.rate.bits_per_second == 0) return kGateBatchBytes;
  const Duration spare = now + kWireLead - std::max(wire_free_at_, now);
  if (spare <= Duration::zero()) return 0;
  const double bytes = static_cast<double>(spare.count()) / faults_.rate.nanoseconds_for(1);
  return static_cast<uint32_t>(std::clamp<double>(bytes, 1, kGateBatchBytes));
}

}  // namespace verbena::nic::link
