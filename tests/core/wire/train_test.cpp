#include "core/wire/train.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <vector>

namespace verbena::wire {
namespace {

class Train : public testing::Test {
 protected:
  Train() {
    std::byte* to = bytes.data();
    for (const Packet& car : cars) {
      to = std::copy_n(car.payload, car.length, start_car(car, to)) + padding_for(car.length);
      wire_bytes += encoded_bytes(car);
    }
    train.length = to - bytes.data();
  }

  static uint32_t packets_missing_from(const Packet& packet) {
    TrainReader reader(packet);
    while (reader.next() != nullptr) {
    }
    return reader.left();
  }

  const std::byte* text = reinterpret_cast<const std::byte*>("some payload");
  const std::vector<Packet> cars{
      {.opcode = Opcode::kSendOnly, .solicited = true, .length = 5, .payload = text},
      {.opcode = Opcode::kWriteOnlyImmediate, .remote_address = 1, .remote_key = Key{2}, .immediate = 3},
      {.opcode = Opcode::kSendOnlyImmediate, .length = 12, .payload = text, .immediate = 4}};
  std::vector<std::byte> bytes{200};
  Packet train{.opcode = Opcode::kTrain, .psn = Psn(Psn::kMask), .count = 3, .payload = bytes.data()};
  uint32_t wire_bytes = 0;
};

TEST_F(Train, GivesBackItsPackets) {
  EXPECT_EQ(train.length + train.count * kBytesSavedByCar, wire_bytes);
  TrainReader reader(train);
  for (uint32_t i = 0; i < cars.size(); ++i) {
    const Packet* packet = reader.next();
    ASSERT_NE(packet, nullptr);
    const Packet& car = cars[i];
    EXPECT_TRUE(packet->opcode == car.opcode && packet->solicited == car.solicited && packet->count == 1);
    EXPECT_TRUE(packet->psn == train.psn + i && packet->ack_request == (i == 2));
    EXPECT_TRUE(std::equal(packet->payload, packet->payload + packet->length, text, text + car.length));
    EXPECT_TRUE(i == 0 || packet->immediate == car.immediate);
    EXPECT_TRUE(i != 1 || (packet->remote_address == 1 && packet->remote_key == Key{2}));
  }
  EXPECT_EQ(reader.next(), nullptr);
  EXPECT_EQ(reader.left(), 0U);
}

TEST_F(Train, EndsAtACarThatIsCutShortOrNoWholeMessage) {
  for (Packet cut = train; cut.length-- > 0;) EXPECT_GT(packets_missing_from(cut), 0U) << cut.length;
  for (const Opcode opcode : {Opcode::kSendFirst, Opcode::kReadRequest, Opcode::kTrain}) {
    start_car({.opcode = opcode}, bytes.data());
    EXPECT_EQ(packets_missing_from(train), 3U);
  }
  train.payload = nullptr;
  EXPECT_EQ(packets_missing_from(train), 3U);
}

}  // namespace
}  // namespace verbena::wire
