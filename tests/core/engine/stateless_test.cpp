#include <list>

#include "core/engine/stateless/tokens.hpp"
#include "pair.hpp"

namespace verbena::engine {
namespace {

using namespace wire::stateless;

constexpr NicConfig kServer{.stateless = StatelessMode::kOn};

/// `b` is the server. The first put is kept, to be sent again as it is or changed.
class Stateless : public testing::Test, public Pair {
 protected:
  explicit Stateless(const NicConfig& server = kServer) : Pair({}, server) {
    network.filter = [this](wire::Packet& packet) {
      if (packet.opcode == kPut && !put) put = packet;
      return true;
    };
    connect();
  }

  void move_then_take_back(Verb verb) {
    post(verb, 100);
    ASSERT_EQ(status(a.sent), "SUCCESS");
    ASSERT_TRUE(arrived(100));
    std::fill(b.memory.begin(), b.memory.end(), std::byte{0});
  }

  /// Delivers the kept put as the next one in its chain, after `change`.
  template <typename Change>
  void forge(Change change) {
    wire::Packet packet = put.value();
    DataHeader header = decode_data_header(packet);
    packet.psn = packet.psn + ++forgeries;
    header.ticket = 1 << 20;
    change(packet, header);
    encode(header, packet);
    b.nic.handle_packet(packet, network.now());
  }

  void connect_more(size_t count) {
    for (; count > 0; --count) {
      Endpoint& client = others.emplace_back(a.node, 8);
      Endpoint& server = others.emplace_back(b.node, 8);
      client.connect(server, kUsualAttributes, network.now());
      server.connect(client, kUsualAttributes, network.now());
    }
    network.run_for(10ms);
  }

  std::optional<wire::Packet> put;
  int forgeries = 0;
  std::list<Endpoint> others;
};

TEST_F(Stateless, TheServerTouchesNoConnectionState) {
  post_receive(b.segment(0, 5000));
  for (const Verb verb : {Verb::kWrite, Verb::kRead, Verb::kSend}) {
    post(verb, 5000);
    EXPECT_EQ(status(a.sent), "SUCCESS");
  }
  EXPECT_EQ(b.nic.counters().stateless_packets, 15U);
  EXPECT_EQ(b.node.touches, 0U);
  EXPECT_GT(a.node.touches, 0U);
}

TEST_F(Stateless, TheServersStateDoesNotGrow) {
  const size_t server = b.nic.connection_state_bytes();
  const size_t client = a.nic.connection_state_bytes();
  connect_more(20);
  EXPECT_EQ(b.nic.counters().stateless_connections, 21U);
  EXPECT_EQ(b.nic.connection_state_bytes(), server);
  EXPECT_EQ(a.nic.connection_state_bytes(), 21 * client);
}

TEST_F(Stateless, ProbesStopOnceALongerRoundTripIsKnown) {
  network.delay = 3ms;
  for (int i = 0; i < 50; ++i) {
    post(Verb::kWrite, 8);
    ASSERT_EQ(status(a.sent), "SUCCESS");
  }
  EXPECT_LT(a.nic.counters().probes_sent, 10U);
}

TEST_F(Stateless, ATokenCoversEverythingThatItsPacketClaims) {
  post_receive(b.segment(0, 100));
  move_then_take_back(Verb::kSend);
  const Key other = b.add_region(kAllRights);
  forge([](auto&, DataHeader& header) { header.token ^= 1; });
  forge([](auto&, DataHeader& header) { header.target.address += 100; });
  forge([](auto&, DataHeader& header) { header.target.length += 100; });
  forge([&](auto&, DataHeader& header) { header.target.key = other; });
  forge([](auto&, DataHeader& header) { ++header.target.domain; });
  forge([](auto&, DataHeader& header) { header.granted = false; });
  forge([](auto&, DataHeader& header) { header.access ^= kRemoteRead; });
  forge([](auto&, DataHeader& header) { ++header.incarnation; });
  forge([](auto&, DataHeader& header) { header.client = Qpn(77); });
  forge([](wire::Packet& packet, auto&) { packet.destination_qp = Qpn(77); });
  forge([](wire::Packet& packet, auto&) { packet.path.source = wire::Address::from_ipv4(7); });
  forge([](wire::Packet& packet, auto&) {
    packet.opcode = kGet;
    packet.length = 0;
  });
  EXPECT_EQ(b.nic.counters().wrong_tokens, 12U);
  forge([](auto&, DataHeader& header) { header.offset = 1; });
  EXPECT_EQ(b.nic.counters().malformed_packets, 1U);
  EXPECT_TRUE(untouched());

  forge([](auto&, auto&) {});
  EXPECT_TRUE(arrived(100)) << "the forgeries failed for some other reason";
}

TEST_F(Stateless, AReportWithAWrongTokenCompletesNothing) {
  post_receive(b.segment(0, 100));
  network.filter = [](wire::Packet& packet) {
    packet.words[0] ^= packet.opcode == kCompletion;
    return true;
  };
  post(Verb::kSend, 100);
  EXPECT_EQ(status(a.sent), "RETRY_EXC_ERR");
  EXPECT_TRUE(b.received.empty());
  EXPECT_GT(b.nic.counters().wrong_tokens, 0U);
}

TEST_F(Stateless, ClosingRevokesTheTokenForGood) {
  move_then_take_back(Verb::kWrite);
  b.nic.destroy_queue_pair(*b.queue_pair, network.now());
  forge([](auto&, auto&) {});
  connect_more(stateless::Tokens::kMaxRevoked);
  for (Endpoint& end : others) end.nic.destroy_queue_pair(*end.queue_pair, network.now());
  forge([](auto&, auto&) {});
  EXPECT_EQ(b.nic.counters().wrong_tokens, 2U);
  EXPECT_TRUE(untouched());
}

TEST_F(Stateless, AnOpenConnectionSurvivesANewEpochWithItsGrants) {
  post_receive(b.segment(0, 5000));
  connect_more(stateless::Tokens::kMaxRevoked + 1);
  for (Endpoint& end : others) end.nic.destroy_queue_pair(*end.queue_pair, network.now());
  post(Verb::kSend, 5000);
  EXPECT_EQ(status(b.received), "SUCCESS");
  EXPECT_TRUE(arrived(5000));
  EXPECT_GT(b.nic.counters().stateless_retries, 0U);
}

class Forgetful : public Stateless {
 protected:
  Forgetful() : Stateless({.stateless = StatelessMode::kOn, .recent_packets = 16}) {}
};

TEST_F(Forgetful, ALateCopyNeverLandsWhetherRememberedOrNot) {
  move_then_take_back(Verb::kWrite);
  b.nic.handle_packet(*put, network.now());
  EXPECT_EQ(b.nic.counters().duplicates_received, 1U);
  post(Verb::kWrite, 50'000, 1000);
  EXPECT_EQ(status(a.sent), "SUCCESS");
  b.nic.handle_packet(*put, network.now());
  EXPECT_EQ(b.nic.counters().stateless_retries, 1U);
  EXPECT_EQ(b.memory[0], std::byte{0});
}

class Automatic : public Stateless {
 protected:
  Automatic() : Stateless({.stateless = StatelessMode::kAuto, .context_cache = 3}) {}
};

TEST_F(Automatic, OnlyConnectionsBeyondTheCacheAreStateless) {
  connect_more(4);
  EXPECT_EQ(b.nic.counters().stateless_connections, 2U);
  b.nic.destroy_queue_pair(*b.queue_pair, network.now());
  connect_more(2);
  EXPECT_EQ(b.nic.counters().stateless_connections, 3U);
}

TEST(StatelessRoles, WhenBothEndsWantItOneServes) {
  Pair pair(kServer, kServer);
  pair.connect();
  pair.post(Verb::kWrite, 5000);
  EXPECT_EQ(pair.status(pair.a.sent), "SUCCESS");
  EXPECT_TRUE(pair.arrived(5000));
  EXPECT_EQ(pair.a.nic.counters().stateless_connections, 1U);
  EXPECT_EQ(pair.b.nic.counters().stateless_connections, 0U);
}

/// How many connections are stateless, if the server had work to do and heard nothing for a second.
uint64_t stateless_after(PeerSilence silence) {
  Pair pair(kServer, {});
  pair.a.node.silence = silence;
  std::vector<std::pair<wire::Packet, std::vector<std::byte>>> held;
  pair.network.filter = [&](const wire::Packet& packet) {
    if (packet.path.source != pair.b.node.address || packet.opcode != wire::Opcode::kDatagram) return true;
    held.emplace_back(packet, std::vector(packet.payload, packet.payload + packet.length));
    return false;
  };
  pair.connect();
  pair.post(Verb::kWrite, 5000);
  pair.network.run_for(1s);
  pair.network.filter = nullptr;
  for (auto& [packet, payload] : held) {
    packet.payload = payload.data();
    pair.network.inject(packet);
  }
  EXPECT_EQ(pair.status(pair.a.sent), "SUCCESS");
  EXPECT_TRUE(pair.arrived(5000));
  return pair.a.nic.counters().stateless_connections;
}

TEST(StatelessRoles, APeerThatHasNotRunIsNotTakenForForeign) {
  EXPECT_EQ(stateless_after(PeerSilence::kBehind), 1U);
  EXPECT_EQ(stateless_after(PeerSilence::kOverrun), 1U);
  EXPECT_EQ(stateless_after(PeerSilence::kUnexplained), 0U);
}

}  // namespace
}  // namespace verbena::engine
