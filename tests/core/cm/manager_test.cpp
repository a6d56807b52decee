#include <gtest/gtest.h>

#include <algorithm>
#include <cerrno>

#include "core/cm/ip_service.hpp"
#include "two_managers.hpp"

namespace verbena::cm {
namespace {

using namespace std::chrono_literals;
using Types = std::vector<EventType>;

constexpr Terms kTerms{
    .service_id = service_id(0x106, 7471), .mtu_code = 5, .retry_count = 6, .ack_timeout = 14};
constexpr Offer kClientOffer{
    .queue_pair = wire::Qpn(0x010011), .responder_resources = 4, .initiator_depth = 9};
constexpr Offer kServerOffer{
    .queue_pair = wire::Qpn(0x020022), .queue_key = 77, .responder_resources = 8, .initiator_depth = 3};

PrivateData bytes_of(uint8_t value, size_t count = 1) { return PrivateData(count, std::byte{value}); }

/// Both ends behave as a program does: accept, confirm, and answer a disconnect.
struct Handshake : TwoManagers, testing::Test {
  Handshake() {
    server.react = [this](const Event& event) {
      if (event.type == EventType::kRequest) {
        ASSERT_TRUE(server.manager.accept(event.id, kServerOffer, bytes_of(2), now));
      }
      if (event.type == EventType::kDisconnected) server.manager.disconnect(event.id, now);
    };
    client.react = [this](const Event& event) {
      if (event.type == EventType::kReply) client.manager.confirm(event.id, now);
    };
  }

  CommunicationId connect() {
    return *client.manager.connect(forward(), kTerms, kClientOffer, bytes_of(1), now);
  }
  void lose_first(Kind kind, int count = 1) {
    fate = [kind, count](const Message& message) mutable {
      return message.kind == kind && count-- > 0 ? std::vector<Duration>() : std::vector{kOneWay};
    };
  }
  void silence_server() {
    server.react = [](const Event&) {};
  }
  long sent_count(Kind kind) const {
    return std::count_if(sent.begin(), sent.end(),
                         [kind](const Message& message) { return message.kind == kind; });
  }
};

TEST_F(Handshake, ARequestWaitsAMomentForItsListener) {
  const auto listening = std::exchange(server.react, [this](const Event& event) {
    server.manager.turn_away(event.id, RejectReason::kInvalidServiceId, now);
  });
  connect();
  run_for(500ms);
  ASSERT_EQ(client.types(), Types{EventType::kRejected});

  connect();
  ASSERT_TRUE(client.manager.look_up(forward(), kTerms.service_id, {}, now));
  run_for(300ms);
  server.react = listening;
  run_for(200ms);
  ASSERT_EQ(client.types(), (Types{EventType::kRejected, EventType::kReply, EventType::kReply}));
  for (const Event& event : client.events) EXPECT_EQ(event.message.status, LookupStatus::kValid);
}

TEST_F(Handshake, BothEndsAgreeOnEveryParameter) {
  const CommunicationId id = connect();
  run_for(1s);
  ASSERT_EQ(server.types(), (Types{EventType::kRequest, EventType::kEstablished}));
  ASSERT_EQ(client.types(), Types{EventType::kReply});
  EXPECT_EQ(sent.size(), 3u);
  EXPECT_EQ(server.events[0].message.private_data[0], std::byte{1});
  EXPECT_EQ(client.events[0].message.private_data[0], std::byte{2});

  const Connection& active = *client.manager.find(id);
  const Connection& passive = *server.manager.find(server.events[0].id);
  EXPECT_EQ(process_of(active.id), 1);
  EXPECT_EQ(process_of(active.peer_id), 2);
  EXPECT_EQ(active.remote.queue_pair, kServerOffer.queue_pair);
  EXPECT_EQ(passive.remote.queue_pair, kClientOffer.queue_pair);
  EXPECT_EQ(active.remote.starting_psn, passive.local.starting_psn);
  EXPECT_EQ(passive.remote.starting_psn, active.local.starting_psn);
  EXPECT_EQ(active.initiator_depth(), 8);
  EXPECT_EQ(passive.responder_resources(), 8);
  EXPECT_EQ(active.responder_resources(), 3);
  EXPECT_EQ(passive.initiator_depth(), 3);
  EXPECT_EQ(passive.terms.service_id, kTerms.service_id);
  EXPECT_EQ(passive.terms.retry_count, 6);
  EXPECT_EQ(client.manager.next_deadline(), kNever);
  EXPECT_EQ(server.manager.next_deadline(), kNever);
}

struct LostMessage : Handshake, testing::WithParamInterface<Kind> {};

TEST_P(LostMessage, IsRepairedAndReportedOnce) {
  lose_first(GetParam(), 2);
  const CommunicationId id = connect();
  run_for(1s);
  client.manager.disconnect(id, now);
  run_for(10s);
  EXPECT_GE(sent_count(GetParam()), 3);
  EXPECT_EQ(client.types(), (Types{EventType::kReply, EventType::kDisconnected, EventType::kTimeWaitOver}));
  EXPECT_EQ(server.types(), (Types{EventType::kRequest, EventType::kEstablished, EventType::kDisconnected,
                                   EventType::kTimeWaitOver}));
}

INSTANTIATE_TEST_SUITE_P(EachKind, LostMessage,
                         testing::Values(Kind::kRequest, Kind::kReply, Kind::kReadyToUse,
                                         Kind::kDisconnectRequest, Kind::kDisconnectReply));

TEST_F(Handshake, ALostRejectIsRepeatedWithItsData) {
  server.react = [this](const Event& event) {
    server.manager.reject(event.id, RejectReason::kConsumer, bytes_of(9), now);
    server.manager.release(event.id, now);
  };
  lose_first(Kind::kReject);
  connect();
  run_for(5s);
  ASSERT_EQ(client.types(), Types{EventType::kRejected});
  EXPECT_EQ(client.events[0].message.reason, RejectReason::kConsumer);
  EXPECT_EQ(client.events[0].message.private_data[0], std::byte{9});
  EXPECT_EQ(server.events.size(), 1u);
  EXPECT_EQ(server.manager.connection_count(), 0u);
}

TEST_F(Handshake, SilenceEndsInUnreachable) {
  lose_first(Kind::kRequest, 1000);
  connect();
  run_for(19s);
  EXPECT_TRUE(client.events.empty());
  run_for(2s);
  EXPECT_EQ(client.types(), Types{EventType::kUnreachable});
  EXPECT_LE(sent_count(Kind::kRequest), 1 + sent[0].max_retries);
}

TEST_F(Handshake, ASlowProgramGetsMoreTime) {
  silence_server();
  connect();
  run_for(60s);
  ASSERT_EQ(server.types(), Types{EventType::kRequest});
  ASSERT_TRUE(server.manager.accept(server.events[0].id, kServerOffer, {}, now));
  run_for(1s);
  EXPECT_EQ(client.types(), Types{EventType::kReply});
}

TEST_F(Handshake, AWithdrawnRequestCannotBeAccepted) {
  silence_server();
  const CommunicationId id = connect();
  run_for(1ms);
  client.manager.release(id, now);
  run_for(1ms);
  ASSERT_EQ(server.types(), (Types{EventType::kRequest, EventType::kRejected}));
  EXPECT_EQ(server.events[1].message.reason, RejectReason::kTimeout);
  EXPECT_EQ(server.manager.accept(server.events[0].id, kServerOffer, {}, now).error().code, EINVAL);
}

TEST_F(Handshake, ADisconnectStandsInForALostReadyToUse) {
  lose_first(Kind::kReadyToUse);
  const CommunicationId id = connect();
  run_for(1ms);
  client.manager.release(id, now);
  run_for(1ms);
  EXPECT_EQ(server.types(), (Types{EventType::kRequest, EventType::kEstablished, EventType::kDisconnected}));
}

TEST_F(Handshake, CrossedDisconnectsEndBothAtOnce) {
  const CommunicationId id = connect();
  run_for(1ms);
  silence_server();
  client.manager.disconnect(id, now);
  server.manager.disconnect(server.events[0].id, now);
  run_for(1ms);
  EXPECT_EQ(client.types(), (Types{EventType::kReply, EventType::kDisconnected}));
  EXPECT_EQ(server.types(), (Types{EventType::kRequest, EventType::kEstablished, EventType::kDisconnected}));
}

TEST_F(Handshake, AnUnansweredDisconnectTimesOut) {
  const CommunicationId id = connect();
  run_for(1ms);
  silence_server();
  client.manager.disconnect(id, now);
  run_for(21s);
  EXPECT_EQ(client.types(), (Types{EventType::kReply, EventType::kDisconnectTimedOut}));
}

TEST_F(Handshake, AThirdHostCannotEndAConnection) {
  const CommunicationId id = connect();
  run_for(1ms);
  const Message forged{.kind = Kind::kReject, .sender = server.events[0].id, .receiver = id};
  client.manager.handle_message({wire::Address::from_ipv4(0x0a000003), client.address}, forged, now);
  EXPECT_EQ(client.manager.find(id)->state, State::kEstablished);
  client.manager.handle_message({server.address, client.address}, forged, now);
  EXPECT_EQ(client.manager.find(id)->state, State::kTimeWait);
}

TEST_F(Handshake, ALookupSurvivesALostReply) {
  lose_first(Kind::kLookupReply);
  ASSERT_TRUE(client.manager.look_up(forward(), kTerms.service_id, bytes_of(1), now));
  run_for(10s);
  EXPECT_EQ(server.types(), Types{EventType::kRequest});
  ASSERT_EQ(client.types(), Types{EventType::kReply});
  EXPECT_EQ(client.events[0].message.status, LookupStatus::kValid);
  EXPECT_EQ(client.events[0].message.offer.queue_pair, kServerOffer.queue_pair);
  EXPECT_EQ(client.events[0].message.offer.queue_key, 77u);
}

TEST_F(Handshake, TooMuchPrivateDataIsRefused) {
  EXPECT_TRUE(client.manager.connect(forward(), kTerms, kClientOffer, bytes_of(1, 92), now));
  EXPECT_EQ(client.manager.connect(forward(), kTerms, kClientOffer, bytes_of(1, 93), now).error().code,
            EINVAL);
}

TEST(SeededFaults, EachConnectionIsMadeAndEndedOnceAndNothingRemains) {
  constexpr size_t kConnections = 10;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    TwoManagers pair;
    Random random(seed);
    pair.fate = [&](const Message&) {
      std::vector<Duration> copies(random.chance(0.15) ? 0 : 1 + random.chance(0.2));
      for (Duration& delay : copies) delay = 1us + Duration(random.below(Duration(150ms).count()));
      return copies;
    };
    pair.server.react = [&](const Event& event) {
      if (event.type == EventType::kRequest) pair.server.manager.accept(event.id, kServerOffer, {}, pair.now);
      if (event.type == EventType::kDisconnected) pair.server.manager.release(event.id, pair.now);
    };
    pair.client.react = [&](const Event& event) {
      if (event.type != EventType::kReply) return pair.client.manager.release(event.id, pair.now);
      pair.client.manager.confirm(event.id, pair.now);
      pair.client.manager.disconnect(event.id, pair.now);
    };
    for (size_t i = 0; i < kConnections; ++i) {
      ASSERT_TRUE(pair.client.manager.connect(pair.forward(), kTerms, kClientOffer, {}, pair.now));
    }
    pair.run_for(60s);

    std::map<CommunicationId, Types> stories;
    for (const Side* side : {&pair.client, &pair.server}) {
      for (const Event& event : side->events) stories[event.id].push_back(event.type);
      ASSERT_EQ(side->manager.connection_count(), 0u);
    }
    ASSERT_EQ(stories.size(), 2 * kConnections);
    const Types active{EventType::kReply, EventType::kDisconnected};
    const Types passive{EventType::kRequest, EventType::kEstablished, EventType::kDisconnected};
    for (const auto& story : stories)
      ASSERT_EQ(story.second, process_of(story.first) == 1 ? active : passive);
  }
}

TEST(Encoding, ARequestHasTheSpecificationsLayout) {
  const wire::Mad mad =
      encode({.kind = Kind::kRequest,
              .sender = CommunicationId(0x01020304),
              .offer = {.queue_pair = wire::Qpn(0xabcdef), .responder_resources = 4, .rnr_retry = 7},
              .terms = kTerms,
              .timeout = 20,
              .private_data = bytes_of(0x55)});
  EXPECT_EQ(load_big<4>(&mad[0]), 0x01070203u);
  EXPECT_EQ(load_big<2>(&mad[16]), 0x10u);
  EXPECT_EQ(load_big<8>(&mad[24]), 0x0102030400000000u);
  EXPECT_EQ(load_big<8>(&mad[32]), 0x01061d2fu);
  EXPECT_EQ(load_big<4>(&mad[56]), 0xabcdef04u);
  EXPECT_EQ(load_big<4>(&mad[71]), 0xa6ffff57u);
  EXPECT_EQ(mad[164], std::byte{0x55});
}

TEST(Encoding, OtherDatagramsAreNotMessages) {
  EXPECT_FALSE(decode(wire::encode_hello({})));
  wire::Mad mad = encode({.kind = Kind::kLookupReply});
  EXPECT_TRUE(decode(mad));
  mad[17] = std::byte{0x19};
  EXPECT_FALSE(decode(mad));
}

TEST(Encoding, TheIpHeaderCarriesBothFamilies) {
  for (const char* text : {"10.1.2.3", "fd00::7"}) {
    const wire::Address address = *wire::parse_address(text);
    PrivateData data = encode_ip_header({{address, 4242}, address}, bytes_of(5));
    ASSERT_EQ(data.size(), IpHeader::kBytes + 1);
    const IpHeader header = decode_ip_header(data).value();
    EXPECT_EQ(header.source.address, address);
    EXPECT_EQ(header.source.port, 4242);
    EXPECT_EQ(header.destination, address);
    data[0] = std::byte{0x10};
    EXPECT_FALSE(decode_ip_header(data));
  }
}

}  // namespace
}  // namespace verbena::cm
