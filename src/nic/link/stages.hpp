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
inline uint64_t transport_bytes(wire::Batch batch) {
  const uint64_t packets = packets_in(batch);
  uint64_t bytes = packets * wire::kIcrcBytes + (packets - batch.size()) * wire::kBaseHeaderBytes;
  for (const wire::Packet& packet : batch)
    bytes += wire::info(packet.opcode).header_bytes + packet.length + wire::padding_for(packet.length);
  return bytes;
}

/// A stage that holds nothing back.
class Relay : public Outlet {
 public:
  explicit Relay(Outlet& next) : next_(&next) {}
  void begin(Time now) override {
    next_->begin(now);
    take_room_of(*next_);
  }
  bool send(const wire::Packet& packet) final { return send_batch({&packet, 1}) != 0; }
  size_t send_batch(wire::Batch batch) override = 0;
  void flush() override { next_->flush(); }

 protected:
  void lead_to(Outlet& next) { next_ = &next; }
  size_t pass_on(wire::Batch batch) {
    const size_t sent = next_->send_batch(batch);
    take_room_of(*next_);
    return sent;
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
  size_t send_batch(wire::Batch batch) override {
    if (outages_.blocks(batch.front().path.destination)) [[unlikely]] {
      room_packets -= std::min<uint64_t>(room_packets, packets_in(batch));
      counters_.packets_undeliverable += packets_in(batch);
    } else {
      batch = batch.first(pass_on(batch));
    }
    counters_.packets_sent += packets_in(batch);
    counters_.bytes_sent += transport_bytes(batch);
    return batch.size();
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
  size_t send_batch(wire::Batch batch) override {
    batch = batch.first(pass_on(batch));
    for (const wire::Packet& packet : batch) capture_.record(packet);
    return batch.size();
  }

 private:
  Capture& capture_;
};

}  // namespace verbena::nic::link
