// RC's errors must look the same to a program in every mode.

#include "pair.hpp"

namespace verbena::engine {
namespace {

struct Mode {
  const char* name;
  NicConfig requester;
  NicConfig responder;
};

class Errors : public testing::TestWithParam<Mode>, public Pair {
 protected:
  Errors() : Pair(GetParam().requester, GetParam().responder) {}

  void expect_responder_failed(const std::vector<EventType>& events) {
    network.run_for(1ms);
    EXPECT_EQ(b.state(), State::kError);
    EXPECT_EQ(b.node.events, events);
  }
};

INSTANTIATE_TEST_SUITE_P(Modes, Errors,
                         testing::Values(Mode{"GoBackN", {.recovery = {.mode = Recovery::kGoBackN}}, {}},
                                         Mode{"Selective", {}, {}},
                                         Mode{"StatelessResponder", {}, {.stateless = StatelessMode::kOn}},
                                         Mode{"StatelessRequester", {.stateless = StatelessMode::kOn}, {}}),
                         [](const auto& mode) { return mode.param.name; });

TEST_P(Errors, AWriteThatEndsPastItsRegionTouchesNothing) {
  connect();
  post(Verb::kWrite, 5000, kBytes - 4999);
  post(Verb::kWrite, 10);
  EXPECT_EQ(status(a.sent), "REM_ACCESS_ERR");
  EXPECT_EQ(status(a.sent), "WR_FLUSH_ERR");
  expect_responder_failed({EventType::kQueuePairAccessError});
  EXPECT_TRUE(untouched());
  EXPECT_TRUE(mentions(b.node, "ends 1 bytes past")) << b.node.explanations;
  EXPECT_TRUE(mentions(a.node, "wr_id 0 failed with IBV_WC_REM_ACCESS_ERR: the responder refused access"));
}

TEST_P(Errors, EarlierMessagesCompleteBeforeAFailure) {
  connect();
  post_receive(b.segment(0, 3000));
  post_receive(b.segment(3000, 0));
  post(Verb::kSend, 3000);
  post({.verb = Verb::kWriteImmediate, .remote_key = Key(12345)}, a.segment(0, 8));
  EXPECT_EQ(status(a.sent), "SUCCESS");
  EXPECT_EQ(status(a.sent), "REM_ACCESS_ERR");
  EXPECT_EQ(status(b.received), "SUCCESS");
  EXPECT_EQ(status(b.received), "LOC_ACCESS_ERR");
}

TEST_P(Errors, ARegionOfAnotherDomainCannotBeRead) {
  connect();
  post({.verb = Verb::kRead, .remote_key = b.add_region(kAllRights, Domain(1))}, a.segment(0, 100));
  EXPECT_EQ(status(a.sent), "REM_ACCESS_ERR");
  expect_responder_failed({EventType::kQueuePairAccessError});
  EXPECT_NE(a.memory[0], std::byte{0});
}

TEST_P(Errors, ADeregisteredRegionIsOutOfReach) {
  connect();
  const Key later = b.add_region(kAllRights);
  post({.verb = Verb::kWrite, .remote_key = later}, a.segment(0, 100));
  EXPECT_EQ(status(a.sent), "SUCCESS");
  must(b.nic.deregister_region(later));
  post({.verb = Verb::kWrite, .remote_address = 100, .remote_key = later}, a.segment(0, 100));
  EXPECT_EQ(status(a.sent), "REM_ACCESS_ERR");
  EXPECT_EQ(b.memory[100], std::byte{0});
}

TEST_P(Errors, AQueuePairThatLosesItsRightRefusesWrites) {
  connect();
  post(Verb::kWrite, 0);
  EXPECT_EQ(status(a.sent), "SUCCESS");
  must(b.nic.modify(*b.queue_pair, {.access = kRemoteRead}, kAccessFlags, network.now()));
  post(Verb::kWrite, 100);
  EXPECT_EQ(status(a.sent), "REM_INV_REQ_ERR");
  expect_responder_failed({EventType::kQueuePairRequestError});
  EXPECT_TRUE(untouched());
}

TEST_P(Errors, AMisalignedAtomicIsInvalid) {
  connect();
  post({.verb = Verb::kFetchAdd, .remote_address = 4, .remote_key = b.key, .operand = 1}, a.segment(0, 8));
  EXPECT_EQ(status(a.sent), "REM_INV_REQ_ERR");
  expect_responder_failed({EventType::kQueuePairRequestError});
  EXPECT_TRUE(untouched());
}

TEST_P(Errors, AShortReceiveFailsBothEnds) {
  connect();
  post_receive(b.segment(0, 2500));
  post(Verb::kSend, 2501);
  EXPECT_EQ(status(b.received), "LOC_LEN_ERR");
  EXPECT_EQ(status(a.sent), "REM_INV_REQ_ERR");
  expect_responder_failed({});
  EXPECT_EQ(b.memory[2500], std::byte{0});
}

TEST_P(Errors, AReceiveWithAWrongKeyFailsBothEnds) {
  connect();
  post_receive({0, 100, b.add_region(kRemoteRead)});
  post(Verb::kSend, 100);
  EXPECT_EQ(status(b.received), "LOC_PROT_ERR");
  EXPECT_EQ(status(a.sent), "REM_OP_ERR");
  EXPECT_TRUE(untouched());
}

TEST_P(Errors, AWrongLocalKeyFailsOnlyTheRequesterAndInItsTurn) {
  connect();
  post(Verb::kWrite, 5000);
  post({.verb = Verb::kWrite, .remote_key = b.key}, {0, 100, Key(999)});
  post(Verb::kWrite, 8, 6000);
  EXPECT_EQ(status(a.sent), "SUCCESS");
  EXPECT_EQ(status(a.sent), "LOC_PROT_ERR");
  EXPECT_EQ(status(a.sent), "WR_FLUSH_ERR");
  network.run_for(1ms);
  EXPECT_EQ(b.state(), State::kReadyToSend);
  EXPECT_EQ(b.memory[6000], std::byte{0});
}

TEST_P(Errors, ASendWaitsForALateReceive) {
  connect();
  post(Verb::kSend, 2500);
  network.run_for(1s);
  EXPECT_TRUE(a.sent.empty());
  post_receive(b.segment(0, 2500));
  EXPECT_EQ(status(a.sent), "SUCCESS");
  EXPECT_TRUE(arrived(2500));
}

TEST_P(Errors, WithoutRnrRetriesOnlyAMissingReceiveFails) {
  Attributes impatient = kUsualAttributes;
  impatient.rnr_retry = 0;
  connect(impatient);
  post_receive(b.segment(0, 10));
  post(Verb::kSend, 10);
  post(Verb::kSend, 10);
  EXPECT_EQ(status(a.sent), "SUCCESS");
  EXPECT_EQ(status(a.sent), "RNR_RETRY_EXC_ERR");
  EXPECT_EQ(b.state(), State::kReadyToSend);
}

TEST_P(Errors, ADestroyedPeerCostsTheRetriesAndNoMore) {
  connect();
  b.nic.destroy_queue_pair(*b.queue_pair, network.now());
  const Time start = network.now();
  post(Verb::kWrite, 100);
  EXPECT_EQ(status(a.sent), "RETRY_EXC_ERR");
  EXPECT_NEAR((network.now() - start) / 1ms, 8 * 67, 5);
  EXPECT_TRUE(untouched());
}

TEST_P(Errors, APeerThatDiesInMidTransferIsNoticed) {
  connect();
  post(Verb::kWrite, kBytes);
  network.run_for(35us);
  network.faults.loss = 1;
  EXPECT_EQ(status(a.sent), "RETRY_EXC_ERR");
}

TEST_P(Errors, AnIdleQueuePairOutlivesItsPeerAndFallsSilent) {
  connect();
  network.faults.loss = 1;
  post_receive(b.segment(0, 10));
  network.run_for(60s);
  EXPECT_EQ(b.state(), State::kReadyToSend);
  EXPECT_EQ(b.nic.next_deadline(), kNever);
  network.faults.loss = 0;
  post(Verb::kSend, 10);
  EXPECT_EQ(status(b.received), "SUCCESS");
}

TEST_P(Errors, AFullReceiveQueueRefusesMoreAndFlushesInOrder) {
  connect();
  for (uint64_t i = 0; i < 512; ++i) post_receive(b.segment(i, 1));
  EXPECT_EQ(b.nic.post_receive(*b.queue_pair, {}, network.now()).error().code, ENOMEM);
  must(b.nic.modify(*b.queue_pair, {.state = State::kError}, kState, network.now()));
  for (uint64_t i = 0; i < 512; ++i) ASSERT_EQ(take(b.received).value().id, i);
  EXPECT_TRUE(b.received.empty());
}

TEST_P(Errors, AWindowEndsWithTheSendThatInvalidatesIt) {
  connect();
  const Key window = *b.nic.allocate_window({}, WindowType::kType2);
  const WindowBinding binding{window, window, b.key, kRemoteWrite, 0, 100};
  must(b.nic.post_send(*b.queue_pair, {.verb = Verb::kBindWindow, .flags = kSignalled, .binding = &binding},
                       network.now()));
  EXPECT_EQ(status(b.sent), "SUCCESS");
  post_receive(b.segment(1000, 8));
  post({.verb = Verb::kWrite, .remote_key = window}, a.segment(0, 50));
  post({.verb = Verb::kSendInvalidate, .immediate = wire::raw(window)}, a.segment(0, 8));
  post({.verb = Verb::kWriteImmediate, .remote_address = 50, .remote_key = window}, a.segment(0, 50));
  post_receive(b.segment(2000, 0));
  EXPECT_EQ(await(b.received).value().flags, kWithInvalidate);
  EXPECT_EQ(status(a.sent), "SUCCESS");
  EXPECT_EQ(status(a.sent), "SUCCESS");
  EXPECT_EQ(status(a.sent), "REM_ACCESS_ERR");
  EXPECT_TRUE(arrived(50));
  EXPECT_EQ(b.memory[50], std::byte{0});
}

TEST_P(Errors, ALostLastAnswerIsRepeatedAfterTheResponderCloses) {
  NicConfig lingering = GetParam().responder;
  lingering.linger = 200ms;
  Pair pair(GetParam().requester, lingering);
  pair.connect();
  pair.post_receive(pair.b.segment(0, 100));
  pair.post(Verb::kSend, 100);
  EXPECT_EQ(pair.status(pair.b.received), "SUCCESS");
  pair.b.nic.destroy_queue_pair(*pair.b.queue_pair, pair.network.now());
  pair.network.faults.loss = 1;
  pair.network.run_for(100us);
  pair.network.faults.loss = 0;
  EXPECT_EQ(pair.status(pair.a.sent), "SUCCESS");
}

}  // namespace
}  // namespace verbena::engine
