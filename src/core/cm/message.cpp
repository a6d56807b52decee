#include "core/cm/message.hpp"

#include <algorithm>

namespace verbena::cm {
namespace {

// Base version 1, the communication-management class, class version 2, and the method Send.
constexpr uint32_t kCmMadHeader = 0x01070203;
constexpr size_t kTransactionOffset = 8;
constexpr size_t kKindOffset = 16;
constexpr size_t kBodyOffset = 24;

constexpr uint16_t kPermissiveLid = 0xffff;
constexpr uint8_t kRate10Gbps = 3;
constexpr uint8_t kTargetAckDelay = 15;

/// A field's place in the body, as the specification's tables give it: bit 0 is a byte's highest.
struct Place {
  size_t byte;
  size_t bits;
  size_t first_bit = 0;

  size_t bytes() const { return (first_bit + bits + 7) / 8; }
  size_t shift() const { return 8 * bytes() - first_bit - bits; }
  uint64_t mask() const { return UINT64_MAX >> (64 - bits); }
};

struct FieldWriter {
  std::byte* body;

  template <typename T>
  void field(Place place, T value) const {
    uint64_t rest = (static_cast<uint64_t>(value) & place.mask()) << place.shift();
    for (size_t i = place.bytes(); i-- > 0; rest >>= 8) body[place.byte + i] |= static_cast<std::byte>(rest);
  }
  void field(Place place, wire::Psn psn) const { field(place, psn.value()); }
  void address(size_t byte, const wire::Address& value) const {
    std::copy(value.bytes.begin(), value.bytes.end(), body + byte);
  }
  void constant(Place place, uint64_t value) const { field(place, value); }
};

struct FieldReader {
  const std::byte* body;

  template <typename T>
  void field(Place place, T& value) const {
    uint64_t all = 0;
    for (size_t i = 0; i < place.bytes(); ++i) all = all << 8 | load_big<1>(body + place.byte + i);
    value = static_cast<T>(all >> place.shift() & place.mask());
  }
  void address(size_t byte, wire::Address& value) const {
    std::copy_n(body + byte, value.bytes.size(), value.bytes.begin());
  }
  void constant(Place /*place*/, uint64_t /*value*/) const {}
};

// Each layout is written once, for a FieldWriter with a const Message and for a FieldReader.

void request_layout(const auto& io, auto& message) {
  io.field({8, 64}, message.terms.service_id);
  io.field({16, 64}, message.guid);
  io.field({32, 24}, message.offer.queue_pair);
  io.field({35, 8}, message.offer.responder_resources);
  io.field({39, 8}, message.offer.initiator_depth);
  io.field({43, 5}, message.timeout);
  io.field({43, 2, 5}, message.terms.transport);
  io.field({43, 1, 7}, message.offer.flow_control);
  io.field({44, 24}, message.offer.starting_psn);
  io.field({47, 5}, message.timeout);
  io.field({47, 3, 5}, message.terms.retry_count);
  io.constant({48, 16}, wire::kDefaultPartitionKey);
  io.field({50, 4}, message.terms.mtu_code);
  io.field({50, 3, 5}, message.offer.rnr_retry);
  io.field({51, 4}, message.max_retries);
  io.field({51, 1, 4}, message.offer.shared_receives);
  io.constant({52, 16}, kPermissiveLid);
  io.constant({54, 16}, kPermissiveLid);
  io.address(56, message.path.source);
  io.address(72, message.path.destination);
  io.constant({91, 6, 2}, kRate10Gbps);
  io.field({92, 8}, message.path.traffic_class);
  io.field({93, 8}, message.path.hop_limit);
  io.field({95, 5}, message.terms.ack_timeout);
}

void reply_layout(const auto& io, auto& message) {
  io.field({12, 24}, message.offer.queue_pair);
  io.field({20, 24}, message.offer.starting_psn);
  io.field({24, 8}, message.offer.responder_resources);
  io.field({25, 8}, message.offer.initiator_depth);
  io.constant({26, 5}, kTargetAckDelay);
  io.field({26, 1, 7}, message.offer.flow_control);
  io.field({27, 3}, message.offer.rnr_retry);
  io.field({27, 1, 3}, message.offer.shared_receives);
  io.field({28, 64}, message.guid);
}

void reject_layout(const auto& io, auto& message) {
  io.field({8, 2}, message.subject);
  io.field({10, 16}, message.reason);
  if (message.reason != RejectReason::kTimeout) return;
  // The sender may not know the receiver's id yet, so it names itself in the additional information.
  io.constant({9, 7}, sizeof message.guid);
  io.field({12, 64}, message.guid);
}

void lookup_reply_layout(const auto& io, auto& message) {
  io.field({0, 32}, message.receiver);
  io.field({4, 8}, message.status);
  io.field({8, 24}, message.offer.queue_pair);
  io.field({12, 64}, message.terms.service_id);
  io.field({20, 32}, message.offer.queue_key);
}

void message_layout(const auto& io, auto& message) {
  if (message.kind == Kind::kLookupReply) return lookup_reply_layout(io, message);
  io.field({0, 32}, message.sender);
  if (!is_request(message.kind)) io.field({4, 32}, message.receiver);
  switch (message.kind) {
    case Kind::kRequest: return request_layout(io, message);
    case Kind::kReply: return reply_layout(io, message);
    case Kind::kReject: return reject_layout(io, message);
    case Kind::kDisconnectRequest: return io.field({8, 24}, message.offer.queue_pair);
    case Kind::kReceipt: io.field({8, 2}, message.subject); return io.field({9, 5}, message.timeout);
    case Kind::kLookupRequest:
      io.constant({4, 16}, wire::kDefaultPartitionKey);
      return io.field({8, 64}, message.terms.service_id);
    default: return;
  }
}

}  // namespace

size_t private_data_capacity(Kind kind) {
  switch (kind) {
    case Kind::kRequest: return 92;
    case Kind::kReceipt: return 222;
    case Kind::kReject: return 148;
    case Kind::kReply: return 196;
    case Kind::kReadyToUse:
    case Kind::kDisconnectReply: return 224;
    case Kind::kDisconnectRequest: return 220;
    case Kind::kLookupRequest: return 216;
    case Kind::kLookupReply: return 136;
  }
  return 0;
}

wire::Mad encode(const Message& message) {
  wire::Mad mad{};
  store_big<4>(&mad[0], kCmMadHeader);
  store_big<8>(&mad[kTransactionOffset], message.transaction);
  store_big<2>(&mad[kKindOffset], static_cast<uint16_t>(message.kind));
  message_layout(FieldWriter{&mad[kBodyOffset]}, message);
  const size_t capacity = private_data_capacity(message.kind);
  std::copy_n(message.private_data.begin(), std::min(capacity, message.private_data.size()),
              mad.end() - capacity);
  return mad;
}

std::optional<Message> decode(const wire::Mad& mad) {
  Message message{.kind = static_cast<Kind>(load_big<2>(&mad[kKindOffset])),
                  .transaction = load_big<8>(&mad[kTransactionOffset])};
  const size_t capacity = private_data_capacity(message.kind);
  if (load_big<4>(&mad[0]) != kCmMadHeader || capacity == 0) return std::nullopt;
  message_layout(FieldReader{&mad[kBodyOffset]}, message);
  message.private_data.assign(mad.end() - capacity, mad.end());
  return message;
}

}  // namespace verbena::cm
