#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "core/base/time.hpp"
#include "core/wire/address.hpp"
#include "core/wire/identifiers.hpp"
#include "core/wire/opcode.hpp"
#include "core/wire/syndrome.hpp"

namespace verbena::wire {

struct Telemetry;

/// The fields of the IP and UDP headers that a queue pair or an address handle chooses.
struct Path {
  Address source;
  Address destination;
  uint16_t source_port = 0;   ///< Entropy for ECMP. A link may use its own.
  uint8_t traffic_class = 0;  ///< DSCP in the top six bits, ECN in the low two.
  uint8_t hop_limit = 64;
};

/// One packet, or a burst: `count` consecutive packets of one SEND, WRITE or READ response.
///
/// A burst reads as one large packet. Its opcode is FIRST if it starts the message, LAST if it ends it,
/// ONLY for both and MIDDLE for neither; `psn` is its first packet's, and the flags are its last one's.
/// The opcode's traits say which of the fields below the base header count.
struct Packet {
  Path path;

  Opcode opcode = Opcode::kSendOnly;
  bool ack_request = false;
  bool solicited = false;
  bool congestion_experienced = false;  ///< A switch marked it (ECN CE).
  bool congestion_echo = false;         ///< BECN: what this acknowledges was marked.
  Syndrome syndrome = Syndrome::kAck;
  uint16_t partition_key = kDefaultPartitionKey;
  Qpn destination_qp{};
  Psn psn;

  uint32_t count = 1;
  uint32_t mtu = 0;     ///< In a burst, the payload of each packet but the last.
  uint32_t length = 0;  ///< Payload bytes, without padding.
  /// Borrowed for the call that hands the packet over. Null with a length: there are no bytes to move,
  /// because the region is simulated without any.
  const std::byte* payload = nullptr;

  uint64_t remote_address = 0;
  Key remote_key{};
  uint32_t dma_length = 0;
  uint32_t immediate = 0;  ///< In host order; or the key to invalidate.
  uint32_t msn = 0;
  uint32_t queue_key = 0;
  Qpn source_qp{};  ///< On the wire only in datagrams, but the engine always fills it in.
  /// Atomic request: the value to swap or add, then the one to compare. Atomic acknowledgement: the
  /// original value. Extensions give them their own meaning.
  std::array<uint64_t, 4> words{};

  // Congestion data, which only simulated links carry.
  uint16_t entropy = 0;  ///< Picks the path, if a connection has many.
  /// A switch cut off the payload, and `length` is what it was. In a NAK: it answers such a packet.
  bool trimmed = false;
  /// For a control that has a receiver's half: what a request asks of it, or what a CNP grants.
  uint64_t demand = 0;
  const Telemetry* telemetry = nullptr;  ///< Borrowed, like the payload. An acknowledgement echoes it.
};

/// What passes between the engine and a link in one call: one packet or burst, or several SENDs and WRITEs of
/// one packet each that follow each other on a connection. Those differ in no address, and their PSNs rise by
/// one.
using Batch = std::span<const Packet>;
inline constexpr uint32_t kMaxBatchPackets = 32;
inline uint64_t packets_in(Batch batch) { return batch.empty() ? 0 : batch.front().count + batch.size() - 1; }

/// How many packets a message of `length` bytes takes.
constexpr uint32_t packets_for(uint64_t length, uint32_t mtu) {
  return length <= mtu ? 1 : static_cast<uint32_t>((length + mtu - 1) / mtu);
}

/// The `count` packets of a burst that start at `index`.
Packet slice(const Packet& burst, uint32_t index, uint32_t count = 1);

/// Whether the fields agree with each other and with the opcode.
inline bool is_well_formed(const Packet& packet) {
  const OpcodeInfo& opcode = info(packet.opcode);
  if (!opcode.has(kPayload)) return opcode.valid() && packet.length == 0 && packet.count == 1;
  if (packet.count == 1) return true;
  const bool divisible = opcode.operation == Operation::kSend || opcode.operation == Operation::kWrite ||
                         opcode.operation == Operation::kReadResponse;
  return divisible && !opcode.has(kDeth) && packet.mtu != 0 && packet.count <= Psn::kMask / 2 &&
         packet.count == packets_for(packet.length, packet.mtu);
}

}  // namespace verbena::wire
