#include "core/wire/hello.hpp"

#include "core/base/big_endian.hpp"

namespace verbena::wire {
namespace {

// Base version 1, vendor class 0x0f, class version 1, and the method Send, which asks for no response.
constexpr uint32_t kHelloMadHeader = 0x010f0103;
constexpr uint64_t kHelloMagic = 0x56455242454e4100;  // "VERBENA"

constexpr size_t kAttributeOffset = 16;
constexpr uint16_t kHelloAttribute = 0xff00;
constexpr size_t kSenderOffset = 24;
constexpr size_t kMagicOffset = 32;
constexpr size_t kVersionOffset = 40;
constexpr size_t kAnswerOffset = 41;
constexpr size_t kResourcesOffset = 42;  // One more than their number, or 0.
constexpr size_t kFeaturesOffset = 44;

}  // namespace

Packet management_packet(const Path& path, const Mad& mad) {
  return {.path = path,
          .opcode = Opcode::kDatagram,
          .destination_qp = kManagementQp,
          .length = kMadBytes,
          .payload = mad.data(),
          .queue_key = kManagementQueueKey,
          .source_qp = kManagementQp};
}

Mad encode_hello(const Hello& hello) {
  Mad mad{};
  store_big<4>(&mad[0], kHelloMadHeader);
  store_big<2>(&mad[kAttributeOffset], kHelloAttribute);
  store_big<3>(&mad[kSenderOffset], raw(hello.sender));
  store_big<3>(&mad[kMadSteeringOffset], raw(hello.target));
  store_big<8>(&mad[kMagicOffset], kHelloMagic);
  store_big<1>(&mad[kVersionOffset], Hello::kVersion);
  store_big<1>(&mad[kAnswerOffset], hello.is_answer);
  if (hello.responder_resources) store_big<1>(&mad[kResourcesOffset], *hello.responder_resources + 1);
  store_big<4>(&mad[kFeaturesOffset], hello.features);
  return mad;
}

std::optional<Hello> decode_hello(const Packet& packet) {
  const std::byte* mad = packet.payload;
  if (mad == nullptr || packet.length != kMadBytes || load_big<4>(mad) != kHelloMadHeader ||
      load_big<8>(mad + kMagicOffset) != kHelloMagic || load_big<1>(mad + kVersionOffset) == 0) {
    return std::nullopt;
  }
  const uint64_t resources = load_big<1>(mad + kResourcesOffset);
  return Hello{.sender = Qpn(load_big<3>(mad + kSenderOffset)),
               .target = Qpn(load_big<3>(mad + kMadSteeringOffset)),
               .features = static_cast<uint32_t>(load_big<4>(mad + kFeaturesOffset)),
               .is_answer = load_big<1>(mad + kAnswerOffset) != 0,
               .responder_resources = resources != 0 ? std::optional<uint8_t>(resources - 1) : std::nullopt};
}

}  // namespace verbena::wire
