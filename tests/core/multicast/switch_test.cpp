#include <gtest/gtest.h>

#include <algorithm>

#include "support/seeds.hpp"
#include "trial.hpp"

namespace verbena::multicast {
namespace {

using namespace std::chrono_literals;
using engine::Status;

bool mentions(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

TEST(MulticastSeeded, CompletesOnlyWhatEveryMemberHas) {
  support::for_each_seed(150, [](uint64_t seed) { EXPECT_EQ(Trial(seed).run(), ""); });
}

// Whether the checkers name this kind of problem for any of a few seeds.
bool is_caught(std::string_view kind, const std::function<void(Trial&)>& plant) {
  for (uint64_t seed = 1; seed <= 40; ++seed) {
    Trial trial(seed);
    plant(trial);
    if (trial.run().starts_with(kind)) return true;
  }
  return false;
}

// Passes some of the first member's answers straight to the sender.
void relay_unmerged(Trial& trial, bool (*chosen)(wire::Syndrome)) {
  trial.rig.network.tap = [&trial, chosen, usual = trial.rig.network.tap](const wire::Packet& packet) {
    usual(packet);
    const Party& member = *trial.members.front();
    if (packet.path.source != member.node->address || packet.opcode != wire::Opcode::kAcknowledge) return;
    wire::Packet copy = packet;
    copy.path = {kSwitchAddress, trial.sender->node->address};
    copy.source_qp = trial.sender->all<control::Connect>().at(0).queue_pair;
    copy.destination_qp = engine::Nic::number(*trial.sender->queue_pair);
    copy.psn = packet.psn - member.spec.first_psn + trial.sender->spec.first_psn;
    if (chosen(packet.syndrome)) trial.rig.network.inject(copy);
  };
}

TEST(PlantedBug, OneMembersAckTakenForAll) {
  EXPECT_TRUE(is_caught("early", [](Trial& trial) { relay_unmerged(trial, wire::is_ack); }));
}

TEST(PlantedBug, NakThatHidesAnEarlierLoss) {
  const auto is_nak = [](wire::Syndrome syndrome) { return syndrome == wire::Syndrome::kSequenceError; };
  EXPECT_TRUE(is_caught("early", [=](Trial& trial) { relay_unmerged(trial, is_nak); }));
}

TEST(PlantedBug, AddressesCountedAsPacketsPass) {
  EXPECT_TRUE(is_caught("bytes", [](Trial& trial) {
    trial.rig.tamper = [&trial](wire::Packet& packet) {
      packet.remote_address += trial.rig.device.counters().resends_copied != 0;
      return true;
    };
  }));
}

TEST(PlantedBug, ImmediateDataOfAnotherWrite) {
  EXPECT_TRUE(is_caught("order", [](Trial& trial) {
    trial.rig.tamper = [](wire::Packet& packet) { return (packet.immediate &= ~1U, true); };
  }));
}

TEST(PlantedBug, SenderHeldForEver) {
  EXPECT_TRUE(is_caught("stuck", [](Trial& trial) {
    trial.rig.tamper = [](wire::Packet& packet) {
      if (packet.opcode != wire::Opcode::kAcknowledge || !wire::is_ack(packet.syndrome)) return true;
      packet.syndrome = wire::rnr_nak(20);
      return true;
    };
  }));
}

// A sender and three members, admitted.
class GroupOfThree : public ::testing::Test {
 protected:
  GroupOfThree() {
    rig.say(sender, control::Admit{});
    rig.run_for(1ms);
  }

  /// The statuses of the sender's completions in that time.
  std::vector<Status> outcomes(Duration time = 10ms) {
    rig.run_for(time);
    std::vector<Status> statuses;
    for (; !sender.completions.empty(); sender.completions.pop()) {
      statuses.push_back(sender.completions.front().status);
    }
    return statuses;
  }
  bool has(const Party& member, ptrdiff_t begin, ptrdiff_t end) const {
    return std::equal(&member.memory[begin], member.memory.data() + end, &sender.memory[begin]);
  }
  static bool is_untouched(const Party& member) {
    return member.memory == std::vector<std::byte>(member.spec.length);
  }
  void cut_off(const Party& member) {
    rig.network.filter = [&member](wire::Packet& packet) {
      return packet.path.destination != member.node->address;
    };
  }
  void notify_congestion(const Party& member) {
    rig.network.inject({.path = {member.node->address, kSwitchAddress},
                        .opcode = wire::Opcode::kCongestionNotification,
                        .destination_qp = member.all<control::Connect>().at(0).queue_pair});
  }

  const std::vector<Status> success{Status::kSuccess};
  Rig rig;
  Party& first = rig.join({.first_psn = 77, .address = 0x5000});
  Party& sender = rig.join({.as_sender = true, .first_psn = 0xfffff0, .timeout = 16});
  Party& second = rig.join({.nic = {.recovery = {.mode = engine::Recovery::kGoBackN}}});
  Party& small = rig.join({.length = 40000});
};

TEST_F(GroupOfThree, SenderSendsEachPacketOnce) {
  const uint64_t before = sender.node->packets_sent;
  rig.write(sender, 100, 100 * kRigMtu);
  EXPECT_EQ(outcomes(), success);
  EXPECT_EQ(sender.node->packets_sent - before, 100);
  for (const Party* member : {&first, &second, &small}) EXPECT_TRUE(has(*member, 100, 100 + 100 * kRigMtu));
}

TEST_F(GroupOfThree, ResendsGoOnlyToTheMemberThatNeedsThem) {
  std::map<wire::Address, int> copies;
  rig.network.filter = [&](wire::Packet& packet) {
    return ++copies[packet.path.destination] != 10 || packet.path.destination != first.node->address;
  };
  rig.write(sender, 0, 100 * kRigMtu);
  EXPECT_EQ(outcomes(), success);
  EXPECT_EQ(copies[first.node->address], 101);
  EXPECT_EQ(copies[second.node->address], 100);
  EXPECT_EQ(copies[small.node->address], 100);
}

TEST_F(GroupOfThree, WaitsForTheMemberThatHasNoReceive) {
  rig.post_receive(first);
  rig.post_receive(small);
  rig.write(sender, 0, 1000, 42);
  EXPECT_TRUE(outcomes(100ms).empty());
  rig.post_receive(second);
  EXPECT_EQ(outcomes(), success);
  for (const Party* member : {&first, &second, &small}) {
    ASSERT_EQ(member->completions.size(), 1);
    EXPECT_EQ(member->completions.front().immediate, 42);
  }
}

TEST_F(GroupOfThree, RefusesAWritePastTheSmallestRegion) {
  rig.write(sender, 39000, 1001);
  EXPECT_EQ(outcomes(), std::vector{Status::kRemoteAccessError});
  EXPECT_TRUE(is_untouched(first) && is_untouched(small));
}

TEST_F(GroupOfThree, RefusesAnotherKey) {
  rig.post(sender, {.verb = engine::Verb::kWrite, .remote_key = first.key}, 0, 10);
  EXPECT_EQ(outcomes(), std::vector{Status::kRemoteAccessError});
  EXPECT_TRUE(is_untouched(first));
}

TEST_F(GroupOfThree, RefusesAReadAfterCompletingWhatCameBefore) {
  rig.write(sender, 0, 1000);
  rig.post(sender, {.verb = engine::Verb::kRead}, 2000, 10);
  EXPECT_EQ(outcomes(), (std::vector{Status::kSuccess, Status::kRemoteInvalidRequest}));
}

TEST_F(GroupOfThree, OnlyTheSenderCanWrite) {
  const control::Connect senders = sender.all<control::Connect>().at(0);
  for (const wire::Qpn target : {senders.queue_pair, first.all<control::Connect>().at(0).queue_pair}) {
    rig.network.inject({.path = {first.node->address, kSwitchAddress},
                        .opcode = wire::Opcode::kWriteOnly,
                        .destination_qp = target,
                        .psn = wire::Psn(sender.spec.first_psn),
                        .length = 8,
                        .payload = sender.memory.data(),
                        .remote_key = senders.key,
                        .dma_length = 8});
  }
  rig.run_for(1ms);
  EXPECT_EQ(rig.device.counters().packets_ignored, 2);
  EXPECT_TRUE(is_untouched(second));
}

TEST_F(GroupOfThree, SilentMemberIsNamedAndHoldsTheSenderUntilDropped) {
  cut_off(second);
  rig.write(sender, 0, 5000);
  EXPECT_TRUE(outcomes(6s).empty());
  const auto departures = sender.all<control::Departed>();
  ASSERT_EQ(departures.size(), 1);
  EXPECT_EQ(ClientId{departures[0].member}, second.id);
  EXPECT_TRUE(departures[0].failed && mentions(departures[0].reason, "answered nothing"));
  rig.say(sender, control::Drop{departures[0].member});
  EXPECT_EQ(outcomes(), success);
}

TEST_F(GroupOfThree, MemberWhoseConnectionBreaksHoldsTheSender) {
  rig.hang_up(small);
  rig.write(sender, 0, 5000);
  EXPECT_TRUE(outcomes(3s).empty());
  rig.say(sender, control::Drop{sender.all<control::Departed>().at(0).member});
  EXPECT_EQ(outcomes(), success);
}

TEST_F(GroupOfThree, MemberThatWithdrawsItsRegionIsExpelled) {
  ASSERT_TRUE(first.node->nic.deregister_region(first.key));
  rig.write(sender, 0, 5000);
  EXPECT_TRUE(outcomes(200ms).empty());
  EXPECT_PRED2(mentions, sender.all<control::Departed>().at(0).reason, "refused access");
  EXPECT_PRED2(mentions, first.dismissal(), "expelled");
}

TEST_F(GroupOfThree, MembersLeaveAndJoinBetweenWrites) {
  rig.write(sender, 0, 5000);
  EXPECT_EQ(outcomes(), success);
  rig.say(small, control::Leave{});
  const Party& late = rig.join({.first_psn = 0xffffff});
  EXPECT_EQ(sender.all<control::Waiting>().back().count, 1);
  rig.say(sender, control::Admit{});
  rig.write(sender, 50000, 5000);
  EXPECT_EQ(outcomes(), success);
  EXPECT_TRUE(has(late, 50000, 55000) && !has(late, 0, 5000));
  EXPECT_FALSE(sender.all<control::Departed>().at(0).failed);
}

TEST_F(GroupOfThree, OtherGroupsAreApart) {
  Party& other_sender = rig.join({.as_sender = true, .group = "other"});
  const Party& other_member = rig.join({.group = "other"});
  rig.say(other_sender, control::Admit{});
  rig.write(other_sender, 0, other_sender.spec.length);
  rig.write(sender, 0, 5000);
  EXPECT_EQ(outcomes(), success);
  EXPECT_TRUE(has(first, 0, 5000) && other_member.memory == other_sender.memory);
}

TEST_F(GroupOfThree, MembersHearThatTheSenderDiedAndTheNameIsFreeAgain) {
  rig.hang_up(sender);
  EXPECT_PRED2(mentions, first.dismissal(), "the sender party 1 at 10.0.0.2 failed");
  EXPECT_FALSE(rig.join({.as_sender = true}).disconnected);
}

TEST_F(GroupOfThree, SenderHearsTheLeastMark) {
  rig.say(first, control::Progress{9});
  rig.say(second, control::Progress{4});
  EXPECT_TRUE(sender.all<control::Progress>().empty());
  rig.say(small, control::Progress{6});
  EXPECT_EQ(sender.all<control::Progress>().back().mark, 4);
}

TEST_F(GroupOfThree, SenderHearsOfOneMembersCongestionOnly) {
  int heard = 0;
  rig.tamper = [&](wire::Packet& packet) {
    return heard += packet.opcode == wire::Opcode::kCongestionNotification;
  };
  for (int round = 0; round < 10; ++round) {
    for (const Party* member : {&first, &second, &small}) notify_congestion(*member);
  }
  rig.run_for(10ms);
  EXPECT_EQ(heard, 10);
  notify_congestion(small);
  rig.run_for(1ms);
  EXPECT_EQ(heard, 11);
}

TEST_F(GroupOfThree, RefusesASecondSenderAndMessagesOutOfTurn) {
  EXPECT_PRED2(mentions, rig.join({.as_sender = true}).dismissal(), "already has a sender");
  rig.say(first, control::Admit{});
  EXPECT_PRED2(mentions, first.dismissal(), "out of turn");
  EXPECT_TRUE(first.disconnected);
}

TEST(SwitchAdmission, NeedsTheSecret) {
  Rig rig(1, {.secret = "sesame"});
  EXPECT_PRED2(mentions, rig.join({}).dismissal(), "secret is wrong");
  EXPECT_PRED2(mentions, rig.join({.as_sender = true, .secret = "sesamf"}).dismissal(), "secret is wrong");
  EXPECT_EQ(rig.join({.secret = "sesame"}).all<control::Welcome>().size(), 1);
}

TEST(SwitchAdmission, KeepsItsLimits) {
  Rig rig(1, {.max_clients = 3, .max_members = 2});
  EXPECT_PRED2(mentions, rig.join({.group = ""}).dismissal(), "name takes 1 to 255 bytes");
  EXPECT_PRED2(mentions, rig.join({.mtu = 1000}).dismissal(), "not an MTU");
  const Party& leaver = rig.join({});
  rig.join({});
  EXPECT_PRED2(mentions, rig.join({}).dismissal(), "limit of 2 members");
  rig.join({.group = "other"});
  EXPECT_PRED2(mentions, rig.join({.group = "third"}).dismissal(), "limit of 3 clients");
  rig.hang_up(leaver);
  EXPECT_FALSE(rig.join({}).disconnected);
}

TEST(SwitchAdmission, UsesTheLeastMtuAndGivesUpOnWhoeverNeverConnects) {
  Rig rig;
  const Party& sender = rig.join({.as_sender = true, .mtu = 4096});
  rig.join({.mtu = 1024});
  const Party& mute = rig.join({.mtu = 2048, .answers_connect = false});
  rig.say(sender, control::Admit{});
  EXPECT_TRUE(sender.all<control::Admitted>().empty());
  rig.run_for(6s);
  EXPECT_PRED2(mentions, mute.dismissal(), "no answer came");
  EXPECT_EQ(sender.all<control::Admitted>().size(), 1);
  EXPECT_EQ(sender.all<control::Connect>().at(0).mtu, 1024);

  const Party& late = rig.join({.mtu = 512});
  rig.say(sender, control::Admit{});
  EXPECT_PRED2(mentions, late.dismissal(), "already uses 1024");
}

TEST(BurstJoiner, JoinsOnlyWhatIsConsecutive) {
  const std::string text = "abcdefghi";
  const wire::Packet whole{.opcode = wire::Opcode::kWriteOnlyImmediate,
                           .psn = wire::Psn(0xffffff),
                           .count = 5,
                           .mtu = 2,
                           .length = 9,
                           .payload = reinterpret_cast<const std::byte*>(text.data()),
                           .immediate = 7};
  std::string seen;
  BurstJoiner joiner([&](const wire::Packet& burst) {
    EXPECT_EQ(burst.opcode, wire::slice(whole, burst.psn - whole.psn, burst.count).opcode);
    seen.append(reinterpret_cast<const char*>(burst.payload), burst.length) += ' ';
  });
  for (const uint32_t index : {0, 1, 3, 4, 0, 1, 2, 3, 4, 2}) joiner.add(wire::slice(whole, index));
  joiner.flush();
  EXPECT_EQ(seen, "abcd ghi abcdefghi ef ");
}

TEST(ControlFormat, HasFixedBytesAndSurvivesAnyCut) {
  const std::vector<std::byte> bytes = control::encode(control::Departed{0x01020304, true, "a\nb", 7});
  const std::vector<uint8_t> expected{1, 11, 0, 17, 1, 2, 3, 4, 1, 3, 'a', ' ', 'b', 0, 0, 0, 0, 0, 0, 0, 7};
  EXPECT_TRUE(std::ranges::equal(bytes, std::as_bytes(std::span(expected))));
  control::Decoder decoder;
  for (const std::byte& byte : bytes) {
    EXPECT_FALSE(decoder.next().value());
    decoder.append({&byte, 1});
  }
  EXPECT_EQ(std::get<control::Departed>(decoder.next().value().value()).reason, "a b");
}

TEST(ControlFormat, NamesWhatIsWrong) {
  const auto verdict = [](std::vector<uint8_t> bytes) {
    Rig rig;
    const Party& party = rig.join({});
    rig.say(party, std::as_bytes(std::span(bytes)));
    return party.dismissal();
  };
  EXPECT_PRED2(mentions, verdict({2, 0, 0, 0}), "version 2");
  EXPECT_PRED2(mentions, verdict({1, 99, 0, 0}), "unknown type 99");
  EXPECT_PRED2(mentions, verdict({1, 10, 0xff, 0}), "the limit is 1024");
  EXPECT_PRED2(mentions, verdict({1, 10, 0, 1, 7}), "malformed");
}

}  // namespace
}  // namespace verbena::multicast
