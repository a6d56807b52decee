#include "core/wire/stateless.hpp"

#include <algorithm>
#include <array>

#include "core/base/big_endian.hpp"

namespace verbena::wire::stateless {
namespace {

constexpr uint64_t kLow24 = 0xffffff;
constexpr uint64_t kAccessBits = 0x0f;
constexpr uint64_t kHeadFlag = 0x10;
constexpr uint64_t kGrantedFlag = 0x20;
constexpr uint64_t kForServerFlag = 0x40;

constexpr size_t kLongestMessage = 40;
constexpr size_t kContextBytes = 32;

bool is_answer(Opcode opcode) { return opcode == kPutAnswer || opcode == kGetAnswer; }

/// A message stops after the last field that its kind uses.
size_t fixed_bytes(Kind kind) {
  if (kind == Kind::kRequest || kind == Kind::kAtomic) return kLongestMessage;
  return kind == Kind::kReceived || kind == Kind::kNeedReceive ? 12 : 4;
}

}  // namespace

void encode(const DataHeader& header, Packet& packet) {
  const bool answers = is_answer(packet.opcode);
  const uint64_t age = std::min(header.ticket - std::min(header.after, header.ticket), kLow24);
  const uint64_t flags = (header.access & kAccessBits) | (header.head ? kHeadFlag : 0) |
                         (header.granted ? kGrantedFlag : 0) | (header.for_server ? kForServerFlag : 0);
  packet.remote_address = header.target.address;
  packet.remote_key = header.target.key;
  packet.dma_length = header.target.length;
  packet.immediate = answers ? static_cast<uint32_t>(header.verdict) : header.offset;
  packet.words = {answers ? header.after : header.token, header.ticket << 16 | header.round,
                  age << 40 | uint64_t{header.length} << 24 | raw(header.client),
                  uint64_t{header.target.domain} << 32 | (header.incarnation & kLow24) << 8 | flags};
}

DataHeader decode_data_header(const Packet& packet) {
  const auto& words = packet.words;
  DataHeader header{.ticket = words[1] >> 16,
                    .round = static_cast<uint16_t>(words[1]),
                    .client = Qpn(words[2] & kLow24),
                    .incarnation = static_cast<uint32_t>(words[3] >> 8 & kLow24),
                    .access = static_cast<uint8_t>(words[3] & kAccessBits),
                    .head = (words[3] & kHeadFlag) != 0,
                    .granted = (words[3] & kGrantedFlag) != 0,
                    .for_server = (words[3] & kForServerFlag) != 0,
                    .target = {packet.remote_address, packet.dma_length, packet.remote_key,
                               static_cast<uint32_t>(words[3] >> 32)},
                    .length = static_cast<uint16_t>(words[2] >> 24)};
  if (is_answer(packet.opcode)) {
    header.after = words[0];
    header.verdict = Verdict(std::min(packet.immediate, static_cast<uint32_t>(Verdict::kInvalidRequest)));
  } else {
    header.token = words[0];
    header.after = header.ticket - std::min(words[2] >> 40, header.ticket);
    header.offset = packet.immediate;
  }
  return header;
}

void encode(const Receipt& receipt, Packet& packet) {
  packet.words = {receipt.token, uint64_t{receipt.next_message.value()} << 32 | receipt.requests_done,
                  receipt.atomic_result, uint64_t{receipt.gap} << 8 | receipt.failure};
}

Receipt decode_receipt(const Packet& packet) {
  const auto& words = packet.words;
  return {.token = words[0],
          .next_message = Psn(words[1] >> 32),
          .gap = (words[3] >> 8 & 1) != 0,
          .failure = static_cast<uint8_t>(words[3]),
          .requests_done = static_cast<uint32_t>(words[1]),
          .atomic_result = words[2]};
}

void encode(const Message& message, std::vector<std::byte>& bytes) {
  std::array<std::byte, kLongestMessage> fixed{std::byte{static_cast<uint8_t>(message.kind)},
                                               std::byte{message.verb}, std::byte{message.flags},
                                               std::byte{message.detail}};
  store_big<4>(&fixed[4], message.length);
  store_big<4>(&fixed[8], message.immediate);
  store_big<4>(&fixed[12], raw(message.remote_key));
  store_big<8>(&fixed[16], message.remote_address);
  store_big<8>(&fixed[24], message.operand);
  store_big<8>(&fixed[32], message.compare);
  bytes.assign(fixed.begin(), fixed.begin() + fixed_bytes(message.kind));
  bytes.insert(bytes.end(), message.body.begin(), message.body.end());
}

std::optional<Message> decode_message(const Packet& packet) {
  if (packet.payload == nullptr || packet.length == 0) return std::nullopt;
  const auto kind = Kind(packet.payload[0]);
  const size_t used = fixed_bytes(kind);
  const Opcode carrier = kind < Kind::kReceived ? kWorkRequest : kCompletion;
  if (kind > Kind::kRenew || packet.opcode != carrier || packet.length < used) return std::nullopt;
  std::array<std::byte, kLongestMessage> fixed{};
  std::copy_n(packet.payload, used, fixed.begin());
  return Message{.kind = kind,
                 .verb = std::to_integer<uint8_t>(fixed[1]),
                 .flags = std::to_integer<uint8_t>(fixed[2]),
                 .detail = std::to_integer<uint8_t>(fixed[3]),
                 .length = static_cast<uint32_t>(load_big<4>(&fixed[4])),
                 .immediate = static_cast<uint32_t>(load_big<4>(&fixed[8])),
                 .remote_key = Key(load_big<4>(&fixed[12])),
                 .remote_address = load_big<8>(&fixed[16]),
                 .operand = load_big<8>(&fixed[24]),
                 .compare = load_big<8>(&fixed[32]),
                 .body = {packet.payload + used, packet.length - used}};
}

void append_grant(const Target& grant, std::vector<std::byte>& body) {
  body.resize(body.size() + kGrantBytes);
  std::byte* to = &body[body.size() - kGrantBytes];
  store_big<8>(to, grant.address);
  store_big<4>(to + 8, grant.length);
  store_big<4>(to + 12, raw(grant.key));
  store_big<4>(to + 16, grant.domain);
  store_big<8>(to + 20, grant.tag);
}

Target grant_at(std::span<const std::byte> body, size_t index) {
  const std::byte* from = &body[index * kGrantBytes];
  return {load_big<8>(from), static_cast<uint32_t>(load_big<4>(from + 8)), Key(load_big<4>(from + 12)),
          static_cast<uint32_t>(load_big<4>(from + 16)), load_big<8>(from + 20)};
}

uint64_t granted_bytes(std::span<const std::byte> body) {
  uint64_t total = 0;
  for (size_t i = 0; i < body.size() / kGrantBytes; ++i) total += grant_at(body, i).length;
  return total;
}

void encode(const Context& context, std::vector<std::byte>& body) {
  body.resize(kContextBytes);
  store_big<8>(&body[0], context.token);
  store_big<8>(&body[8], context.domain_tag);
  store_big<6>(&body[16], context.ticket);
  store_big<2>(&body[22], context.window);
  store_big<4>(&body[24], context.domain);
  store_big<3>(&body[28], context.incarnation);
  store_big<1>(&body[31], context.access);
}

std::optional<Context> decode_context(std::span<const std::byte> body) {
  if (body.size() < kContextBytes || load_big<2>(&body[22]) == 0) return std::nullopt;
  return Context{.token = load_big<8>(&body[0]),
                 .domain_tag = load_big<8>(&body[8]),
                 .ticket = load_big<6>(&body[16]),
                 .domain = static_cast<uint32_t>(load_big<4>(&body[24])),
                 .incarnation = static_cast<uint32_t>(load_big<3>(&body[28])),
                 .window = static_cast<uint16_t>(load_big<2>(&body[22])),
                 .access = static_cast<uint8_t>(load_big<1>(&body[31]))};
}

}  // namespace verbena::wire::stateless
