// What keeps small messages together, so that they share a trip through the kernel and an acknowledgement.
#include <gtest/gtest.h>

#include <string>

#include "core/engine/scheduling/tx_queue.hpp"
#include "nic/runtime/call_predictor.hpp"

namespace verbena::nic::link {
namespace {

using namespace std::chrono_literals;

struct PostingProgram {
  void come_back_after(Duration away, int times = 1) {
    for (int i = 0; i < times; ++i) {
      predictor.note_leaving(now);
      predictor.note_call(now += away);
    }
  }

  runtime::CallPredictor predictor{1us, 16, 256};
  Time now;
};

TEST(Batching, SurvivesAnInterruptButNotAProgramThatStaysAway) {
  PostingProgram program;
  program.come_back_after(100ns, 100);
  program.come_back_after(5us);
  EXPECT_TRUE(program.predictor.trusted());
  program.come_back_after(5us, 20);
  EXPECT_FALSE(program.predictor.trusted());
  program.come_back_after(100ns, 100);
  program.come_back_after(1ms);
  EXPECT_FALSE(program.predictor.trusted());
}

TEST(Batching, JudgesCallsThatWereNotTimedTogether) {
  PostingProgram program;
  const auto come_back_twenty_times = [&](Duration each) {
    program.predictor.note_leaving(program.now);
    program.predictor.note_call(program.now += 20 * each, 20);
    return program.predictor.trusted();
  };
  EXPECT_TRUE(come_back_twenty_times(900ns));
  EXPECT_FALSE(come_back_twenty_times(5us));
}

struct TurnLog final : engine::PacketSink {
  bool send(const wire::Packet& packet) override {
    --room_packets;
    senders += static_cast<char>(packet.destination_qp);
    return true;
  }
  std::string senders;
};

struct EndlessSender final : engine::Sender {
  explicit EndlessSender(char letter) : name(letter) {}
  engine::Turn take_turn(engine::PacketSink& sink, Time /*now*/) override {
    sink.send({.destination_qp = wire::Qpn(name)});
    return engine::Turn::kMore;
  }
  char name;
};

std::string turns_on(const engine::TxQueueConfig& config, uint32_t room) {
  engine::TxQueues tx_queues;
  engine::TxQueue& tx_queue = tx_queues[engine::TxQueueId{0}];
  tx_queue.config = config;
  EndlessSender first('a');
  EndlessSender second('b');
  tx_queue.wake(first);
  tx_queue.wake(second);
  TurnLog log;
  log.room_packets = room;
  tx_queue.transmit(log, engine::Arbitration::kEachBurst, {});
  return log.senders;
}

TEST(Batching, ATurnLastsForTheTxQueuesBatch) {
  EXPECT_EQ(turns_on({}, 4), "abab");
  EXPECT_EQ(turns_on({.batch_packets = 32}, 65), std::string(32, 'a') + std::string(32, 'b') + 'a');
}

}  // namespace
}  // namespace verbena::nic::link
