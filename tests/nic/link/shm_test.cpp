#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <deque>

#include "core/base/random.hpp"
#include "nic/link/board.hpp"
#include "nic/link/rendezvous.hpp"
#include "nic/link/shm/ring.hpp"
#include "os/mapping.hpp"
#include "support/seeds.hpp"

namespace verbena::nic::link::shm {
namespace {

wire::Packet random_ring_packet(Random& random, const std::vector<std::byte>& bytes) {
  wire::Packet packet;
  do {
    packet.opcode = wire::Opcode(random.below(256));
  } while (!wire::info(packet.opcode).valid());
  if (wire::info(packet.opcode).has(wire::kPayload)) {
    packet.length = random.below(1 + (kMaxBurstBytes >> random.below(14)));
    packet.payload = &bytes[random.below(kMaxBurstBytes)];
  }
  packet.path.destination = wire::Address::from_ipv4(random.below(8) == 0);
  packet.psn = wire::Psn(random.below(1 << 24));
  packet.remote_address = packet.words[0] = packet.immediate = packet.msn = random.below(1 << 24);
  return packet;
}

void expect_same_packet(const wire::Packet& read, const wire::Packet& written) {
  const wire::OpcodeInfo& opcode = wire::info(written.opcode);
  ASSERT_EQ(read.opcode, written.opcode);
  ASSERT_EQ(read.length, written.length);
  EXPECT_TRUE(read.psn == written.psn && read.path.destination == written.path.destination);
  EXPECT_TRUE(!opcode.has(wire::kReth) || read.remote_address == written.remote_address);
  EXPECT_TRUE(!opcode.has(wire::kAeth) || read.msn == written.msn);
  EXPECT_TRUE(!opcode.has(wire::kImmediate) || read.immediate == written.immediate);
  EXPECT_TRUE(opcode.words == 0 || read.words[0] == written.words[0]);
  EXPECT_TRUE(read.length == 0 || std::memcmp(read.payload, written.payload, read.length) == 0);
}

TEST(Ring, SeededPacketsComeOutAsTheyWentIn) {
  support::for_each_seed(3, [](uint64_t seed) {
    Random random(seed);
    std::vector<std::byte> bytes(2 * kMaxBurstBytes);
    for (std::byte& byte : bytes) byte = std::byte(random.below(256));
    const auto memory = std::make_unique<RingMemory>();
    RingWriter writer(*memory);
    RingReader reader(*memory, kTakesTrains);
    std::deque<wire::Packet> waiting;
    for (int round = 0; round < 50; ++round) {
      ASSERT_TRUE(!waiting.empty() || writer.has_room(64)) << "an empty ring is full";
      while (writer.has_room(0))
        ASSERT_TRUE(writer.write(waiting.emplace_back(random_ring_packet(random, bytes))));
      writer.publish();
      for (size_t left = round % 2 * random.below(waiting.size()); waiting.size() > left;
           waiting.pop_front()) {
        const wire::Packet* packet = reader.read();
        ASSERT_NE(packet, nullptr);
        expect_same_packet(*packet, waiting.front());
        reader.release();
      }
    }
  });
}

TEST(Ring, SeededGarbageNeverPointsOutsideTheRing) {
  const auto memory = std::make_unique<RingMemory>();
  int accepted = 0;
  int refused = 0;
  support::for_each_seed(2000, [&](uint64_t seed) {
    Random random(seed);
    for (uint32_t i = 0; i < 64; ++i) {
      Record& record = memory->records[i];
      record.stamp = i + 1;
      record.body.header = {
          .opcode = wire::Opcode(random.below(random.below(16) == 0 ? 256 : 12)),
          .flags = static_cast<uint8_t>(random.below(random.below(16) == 0 ? 256 : 16)),
          .length = static_cast<uint32_t>(random.below(random.below(32) == 0 ? UINT32_MAX : kMaxBurstBytes))};
    }
    RingReader reader(*memory, kTakesTrains);
    for (const wire::Packet* packet = nullptr; (packet = reader.read()) != nullptr; ++accepted) {
      const auto offset = packet->payload - reinterpret_cast<const std::byte*>(memory.get());
      ASSERT_TRUE(wire::is_well_formed(*packet));
      ASSERT_TRUE(packet->payload == nullptr ||
                  (offset > 0 && offset + packet->length <= ssize_t{sizeof(RingMemory)}));
    }
    refused += reader.corrupt();
  });
  EXPECT_GT(accepted + refused, 0);
}

TEST(Ring, TakesOnlyTheFeaturesThatItsReaderNamed) {
  const std::vector<std::byte> bytes(kLongestLoan);
  const auto takes = [](uint32_t features, const wire::Packet& packet, bool lend) {
    const auto memory = std::make_unique<RingMemory>();
    RingWriter writer(*memory);
    EXPECT_TRUE(writer.write(packet, lend));
    writer.publish();
    return RingReader(*memory, features).read() != nullptr;
  };
  const wire::Packet train{.opcode = wire::Opcode::kTrain, .count = 2, .length = 8, .payload = bytes.data()};
  EXPECT_TRUE(takes(kTakesTrains, train, false));
  EXPECT_FALSE(takes(kTakesLoans, train, false));
  const wire::Packet write{.opcode = wire::Opcode::kWriteOnly,
                           .count = kLongestLoan / 4096,
                           .mtu = 4096,
                           .length = kLongestLoan,
                           .payload = bytes.data()};
  EXPECT_TRUE(takes(kTakesLoans, write, true));
  EXPECT_FALSE(takes(kTakesTrains, write, true));
}

TEST(Ring, NeedsAFileThatCannotShrink) {
  const os::Descriptor loose(memfd_create("loose", 0));
  ASSERT_EQ(ftruncate(loose.get(), 4096), 0);
  EXPECT_FALSE(os::map_sealed_file(loose, 4096));
  EXPECT_FALSE(os::map_sealed_file(*os::make_sealed_file("short", 4096), 8192));
  EXPECT_TRUE(os::map_sealed_file(*os::make_sealed_file("right", 4096), 4096));
}

class Grants : public testing::Test {
 protected:
  Grants() {
    offer(slot, {.position = 10,
                 .region = {0x1000, sizeof region, reinterpret_cast<uintptr_t>(region.data()), write.psn}});
  }

  GrantSlot slot{};
  std::array<char, 32> region{};
  wire::Packet write{.psn = wire::Psn(5),
                     .length = 13,
                     .payload = reinterpret_cast<const std::byte*>("hello, world"),
                     .remote_address = 0x1000 + 19,
                     .dma_length = 13};
};

TEST_F(Grants, CoverOneWriteInOrderAndInsideTheRegion) {
  {
    Placement placement(slot);
    const auto allows = [&](auto change) {
      wire::Packet changed = write;
      change(changed);
      return placement.allows(changed, 10);
    };
    EXPECT_FALSE(allows([](auto& packet) { ++packet.remote_address; }));
    EXPECT_FALSE(allows([](auto& packet) { packet.remote_address = 0xfff; }));
    EXPECT_FALSE(allows([](auto& packet) { packet.psn = packet.psn + 1; }));
    EXPECT_FALSE(allows([](auto& packet) { packet.remote_key = wire::Key{1}; }));
    EXPECT_FALSE(allows([](auto& packet) { packet.destination_qp = wire::Qpn{1}; }));
    EXPECT_FALSE(placement.allows(write, 11)) << "it would overtake a request in the ring";
    ASSERT_TRUE(placement.allows(write, 10));
    ASSERT_TRUE(placement.place(write, getpid()));
    EXPECT_STREQ(&region[19], "hello, world");
  }
  EXPECT_FALSE(Placement(slot).allows(write, 10));
}

TEST_F(Grants, AreRevokedEvenFromAWriterThatStoppedAfterItsCheck) {
  const pid_t stopped = fork();
  if (stopped == 0) _exit(raise(SIGSTOP));
  waitpid(stopped, nullptr, WUNTRACED);
  Placement placement(slot);
  ASSERT_TRUE(placement.allows(write, 10));
  revoke(slot, stopped);
  EXPECT_FALSE(placement.place(write, getpid()));
  EXPECT_EQ(region, decltype(region){});
  kill(stopped, SIGKILL);
  waitpid(stopped, nullptr, 0);
}

TEST(Lender, PushesOnlyWhatIsStillLent) {
  const std::string source = "lent, kept";
  const auto start = reinterpret_cast<uintptr_t>(source.data());
  Lender lender;
  lender.note_lent({.length = 4, .payload = reinterpret_cast<const std::byte*>(source.data())}, 7);
  const auto pushed = [&](uint64_t address, uint64_t length) {
    std::array<char, 16> target{};
    GrantSlot slot{};
    offer(slot, {.region = {address, length, reinterpret_cast<uintptr_t>(target.data())}});
    const bool helped = lender.help(slot, getpid());
    EXPECT_EQ(withdraw(slot, getpid()), helped);
    return std::string(target.data());
  };
  EXPECT_EQ(pushed(start + 1, 3), "ent");
  EXPECT_EQ(pushed(start + 1, 4), "");
  lender.forget_fetched(6);
  EXPECT_EQ(pushed(start, 4), "lent");
  lender.forget_fetched(7);
  EXPECT_EQ(pushed(start, 4), "");
}

TEST(Board, ShowsNoticesUntilTheirOwnerGoes) {
  const Board::Topic topic = Board::topic("test", {}, getpid());
  Board board = *Board::open();
  ASSERT_TRUE(board.post(topic, 7));
  EXPECT_EQ(board.find_foreign(topic), std::nullopt);
  {
    Board other = *Board::open();
    ASSERT_TRUE(other.post(topic, 8) && other.post(topic, 0));
    EXPECT_EQ(board.list(topic), (std::vector<uint32_t>{0, 7, 8}));
    EXPECT_EQ(other.find_foreign(topic), 7);
  }
  EXPECT_EQ(board.list(topic), std::vector<uint32_t>{7});
  board.withdraw(topic, 7);
  EXPECT_EQ(board.find(topic), std::nullopt);
}

TEST(Rendezvous, TurnsAwayAnotherUserAtBothEnds) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can be two users";
  const Listener listener = *listen_at_free_slot();
  const pid_t stranger = fork();
  if (stranger == 0) _exit(setuid(65534) == 0 ? dial_slot(listener.slot).error().code : 1);
  int status = 0;
  waitpid(stranger, &status, 0);
  EXPECT_EQ(WEXITSTATUS(status), EACCES);
  const auto caller = accept_caller(listener.socket);
  ASSERT_FALSE(caller);
  EXPECT_EQ(caller.error().code, EACCES);

  const auto own = dial_slot(listener.slot);
  EXPECT_TRUE(own && accept_caller(listener.socket));
}

}  // namespace
}  // namespace verbena::nic::link::shm
