#pragma once

#include <algorithm>

#include "core/wire/framing.hpp"
#include "nic/link/capture.hpp"
#include "nic/link/counters.hpp"
#include "nic/link/faults.hpp"
#include "nic/link/outages.hpp"

// What a packet passes between the engine and a link, besides the faults.
namespace verbena::nic::link {

/// As Counters counts them.
inline uint64_t transport_bytes(const wire::Packet& packet) {
  const uint64_t headers =
      wire::info(packet.opcode).header_bytes + uint64_t{packet.count - 1} * wire::kBaseHeaderBytes;
  return headers + uint64_t{packet.count} * wire::kIcrcBytes + packet.length +
         wire::padding_for(packet.length);
}

/// A stage that holds nothing back.
class Relay : public Outlet {
 public:
  explicit Relay(Outlet& next) : next_(&next) {}
  void begin(Time now) override {
    next_->begin(now);
    take_room_of(*next_);
  }
  void flush() override { next_->flush(); }

 protected:
  void lead_to(Outlet& next) { next_ = &next; }
  bool pass_on(const wire::Packet& packet) {
    const bool readable = next_->send(packet);
    take_room_of(*next_);
    return readable;
  }

 private:
  Outlet* next_;
};

/// Loses everything.
class Nowhere final : public Outlet {
 public:
  explicit Nowhere(Counters& counters) : counters_(counters) {}
  void begin(Time /*now*/) override { room_packets = UINT16_MAX; }
  bool send(const wire::Packet& packet) override {
    room_packets -= std::min(room_packets, packet.count);
    counters_.packets_undeliverable += packet.count;
    return true;
  }
  void flush() override {}

 private:
  Counters& counters_;
};

/// Counts what leaves, and loses it during an outage.
class Gate final : public Relay {
 public:
  /// `used_at` may be null.
  Gate(Outlet& next, const Outages& outages, Counters& counters, Time* used_at)
      : Relay(next), link_(next), outages_(outages), counters_(counters), used_at_(used_at) {}

  /// Puts the faults behind it, or with null takes them away.
  void set_faults(FaultStage* faults) {
    spoiler_ = faults != nullptr ? faults->wrap(link_) : nullptr;
    lead_to(spoiler_ ? *spoiler_ : link_);
  }

  void begin(Time now) override {
    if (used_at_ != nullptr) *used_at_ = now;
    Relay::begin(now);
  }
  bool send(const wire::Packet& packet) override {
    if (outages_.blocks(packet.path.destination)) [[unlikely]] {
      room_packets -= std::min(room_packets, packet.count);
      counters_.packets_undeliverable += packet.count;
    } else if (!pass_on(packet)) {
      return false;
    }
    counters_.packets_sent += packet.count;
    counters_.bytes_sent += transport_bytes(packet);
    return true;
  }

 private:
  Outlet& link_;
  std::unique_ptr<Outlet> spoiler_;
  const Outages& outages_;
  Counters& counters_;
  Time* used_at_;
};

/// Records what leaves.
class Tap final : public Relay {
 public:
  Tap(Capture& capture, Outlet& next) : Relay(next), capture_(capture) {}
  bool send(const wire::Packet& packet) override {
    if (!pass_on(packet)) return false;
    capture_.record(packet);
    return true;
  }

 private:
  Capture& capture_;
};

}  // namespace verbena::nic::link
