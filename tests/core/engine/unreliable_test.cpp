#include "pair.hpp"

namespace verbena::engine {
namespace {

constexpr uint32_t kRoutingHeader = 40;

TEST(Unreliable, AUcMessageThatLostAPacketIsDroppedWhole) {
  Pair pair({}, {}, {.type = QueuePairType::kUc});
  pair.connect();
  int packets = 0;
  pair.network.filter = [&](wire::Packet&) { return ++packets != 2; };
  pair.post_receive(pair.b.segment(0, 5000));
  pair.post(Verb::kSend, 5000);
  pair.post(Verb::kSend, 3000);
  EXPECT_EQ(pair.await(pair.b.received).value().length, 3000U);
  EXPECT_TRUE(pair.arrived(3000));
  EXPECT_EQ(pair.a.sent.size(), 2U);
  EXPECT_EQ(packets, 8) << "UC has no acknowledgements";
}

TEST(Unreliable, ADatagramNeedsTheQueueKeyAndAReceive) {
  Pair pair({}, {}, {.type = QueuePairType::kUd});
  pair.connect({.queue_key = 7}, {.queue_key = 7});
  const auto send = [&](uint32_t queue_key) {
    const DatagramTarget target{
        {pair.a.node.address, pair.b.node.address}, Nic::number(*pair.b.queue_pair), queue_key};
    pair.post({.datagram = &target}, pair.a.segment(0, 100));
    pair.network.run_for(100us);
  };
  send(7);
  EXPECT_EQ(pair.b.nic.counters().dropped_without_receive, 1U);
  pair.post_receive(pair.b.segment(0, kRoutingHeader + 100));
  send(8);
  EXPECT_EQ(pair.b.nic.counters().wrong_queue_key, 1U);
  EXPECT_TRUE(pair.untouched());
  send(7);
  EXPECT_EQ(take(pair.b.received).value().length, kRoutingHeader + 100);
  EXPECT_EQ(pair.b.memory[kRoutingHeader], pair.a.memory[0]);
}

TEST(Unreliable, PacketsOfAnotherServiceOrPeerAreCountedAndDropped) {
  Pair pair({}, {}, {.type = QueuePairType::kUc});
  pair.connect();
  wire::Packet packet{.path = {pair.a.node.address, pair.b.node.address},
                      .opcode = wire::Opcode::kWriteOnly,
                      .destination_qp = Nic::number(*pair.b.queue_pair),
                      .length = 8,
                      .payload = pair.a.memory.data(),
                      .remote_key = pair.b.key,
                      .dma_length = 8};
  pair.b.nic.handle_packet(packet, pair.network.now());
  packet.opcode = wire::message_opcode(wire::Service::kUnreliable, wire::Operation::kWrite, true, true, 0);
  packet.path.source = wire::Address::from_ipv4(7);
  pair.b.nic.handle_packet(packet, pair.network.now());
  EXPECT_EQ(pair.b.nic.counters().unknown_queue_pair, 2U);
  EXPECT_TRUE(pair.untouched());
  packet.path.source = pair.a.node.address;
  pair.b.nic.handle_packet(packet, pair.network.now());
  EXPECT_TRUE(pair.arrived(8));
}

}  // namespace
}  // namespace verbena::engine
