#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "core/wire/framing.hpp"
#include "core/wire/packet.hpp"

// A train: consecutive one-packet SENDs and WRITEs of an RC queue pair, which pass through a link as one
// packet of opcode kTrain. Its `psn` is the first's, its `count` their number, and its payload is their cars.
// It stays within one host, so fields are in that host's byte order.
//
//   | opcode, solicited, length: 4 B | a WRITE's target: 16 B | immediate: 4 B | payload, padded to 4 B |
namespace verbena::wire {

struct CarHeader {
  static CarHeader of(const Packet& packet) {
    return {static_cast<uint8_t>(packet.opcode) | (packet.solicited ? 0x100U : 0) | packet.length << 16};
  }
  Opcode opcode() const { return Opcode(bits & 0xff); }
  bool solicited() const { return (bits & 0x100) != 0; }
  uint32_t length() const { return bits >> 16; }

  uint32_t bits;
};

/// How many more bytes a packet has on the wire than as a car.
inline constexpr uint32_t kBytesSavedByCar = kBaseHeaderBytes + kIcrcBytes - sizeof(CarHeader);
/// The most that a car takes besides its payload.
inline constexpr uint32_t kMaxCarOverhead = 28;

constexpr bool is_car(Opcode opcode) {
  return opcode == Opcode::kSendOnly || opcode == Opcode::kSendOnlyImmediate ||
         opcode == Opcode::kWriteOnly || opcode == Opcode::kWriteOnlyImmediate;
}

/// Calls `visit` for each field between a car's header and its payload.
template <typename AnyPacket, typename Visit>
[[gnu::always_inline]] inline void visit_car_fields(AnyPacket& packet, Visit visit) {
  if (packet.opcode == Opcode::kSendOnly) return;
  if (packet.opcode != Opcode::kSendOnlyImmediate) {
    visit(packet.remote_address);
    visit(packet.remote_key);
    visit(packet.dma_length);
  }
  if (packet.opcode != Opcode::kWriteOnly) visit(packet.immediate);
}

/// Writes all of a car but its payload, and returns where that belongs: the caller copies it, because it may
/// be memory that can fault.
inline std::byte* start_car(const Packet& packet, std::byte* to) {
  const auto put = [&](const auto& field) {
    std::memcpy(to, &field, sizeof field);
    to += sizeof field;
  };
  put(CarHeader::of(packet));
  visit_car_fields(packet, put);
  return to;
}

/// Gives back a train's packets. It trusts nothing in the cars, and reads each field once, since they may lie
/// in memory that a peer can change.
class TrainReader {
 public:
  explicit TrainReader(const Packet& train)
      : packet_(train),
        at_(train.payload),
        end_(at_ == nullptr ? at_ : at_ + train.length),
        left_(train.count) {
    packet_.count = 1;
    packet_.psn = train.psn - 1;
  }

  Psn next_psn() const { return packet_.psn + 1; }
  /// After next() has given null: how many packets were not there, or not well formed.
  uint32_t left() const { return left_; }

  /// Lasts until the next call. Only the last asks for an acknowledgement.
  const Packet* next() {
    CarHeader header{};
    if (left_ == 0 || end_ - at_ < static_cast<ptrdiff_t>(sizeof header)) return nullptr;
    std::memcpy(&header, at_, sizeof header);
    std::atomic_signal_fence(std::memory_order_seq_cst);  // Keeps the compiler from reading it again.
    const uint32_t padded = header.length() + padding_for(header.length());
    const ptrdiff_t bytes = info(header.opcode()).header_bytes - kBaseHeaderBytes + sizeof header + padded;
    if (!is_car(header.opcode()) || end_ - at_ < bytes) return nullptr;

    at_ += sizeof header;
    packet_.opcode = header.opcode();
    visit_car_fields(packet_, [&](auto& field) {
      std::memcpy(&field, at_, sizeof field);
      at_ += sizeof field;
    });
    packet_.solicited = header.solicited();
    packet_.ack_request = --left_ == 0;
    packet_.psn = next_psn();
    packet_.length = header.length();
    packet_.payload = at_;
    at_ += padded;
    return &packet_;
  }

 private:
  Packet packet_;
  const std::byte* at_;
  const std::byte* end_;
  uint32_t left_;
};

}  // namespace verbena::wire
