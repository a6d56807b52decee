#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <deque>

#include "core/base/random.hpp"
#include "nic/link/notices.hpp"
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
  packet.psn = wire::Psn(random.below(2) == 0 ? random.below(1 << 24) : random.below(3));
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
    RingReader reader(*memory);
    std::deque<wire::Packet> waiting;
    for (int round = 0; round < 50; ++round) {
      ASSERT_TRUE(!waiting.empty() || writer.has_room(64)) << "an empty ring is full";
      while (writer.has_room(0))
        ASSERT_EQ(writer.write({&waiting.emplace_back(random_ring_packet(random, bytes)), 1}), 1U);
      writer.publish();
      for (size_t left = round % 2 * random.below(waiting.size()); waiting.size() > left;
           waiting.pop_front()) {
        const wire::Batch batch = reader.read();
        ASSERT_EQ(batch.size(), 1U);
        expect_same_packet(batch[0], waiting.front());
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
          .flags = static_cast<uint8_t>(random.below(random.below(16) == 0 ? 256 : 32)),
          .mtu = static_cast<uint16_t>(random.below(8) == 0 ? random.below(64) : 0),
          .length = static_cast<uint32_t>(random.below(random.below(32) == 0 ? UINT32_MAX : kMaxBurstBytes))};
    }
    RingReader reader(*memory);
    for (wire::Batch batch; !(batch = reader.read()).empty(); ++accepted) {
      for (const wire::Packet& packet : batch) {
        const auto offset = packet.payload - reinterpret_cast<const std::byte*>(memory.get());
        ASSERT_TRUE(wire::is_well_formed(packet));
        ASSERT_TRUE(packet.payload == nullptr ||
                    (offset > 0 && offset + packet.length <= ssize_t{sizeof(RingMemory)}));
      }
    }
    refused += reader.corrupt();
  });
  EXPECT_GT(accepted + refused, 0);
}

TEST(Ring, PacksTheShortPacketsOfABatchAndKeepsEachWhole) {
  const auto memory = std::make_unique<RingMemory>();
  RingWriter writer(*memory);
  RingReader reader(*memory);
  const std::string text = "the payloads are the ends of this sentence";
  std::vector<wire::Packet> packets;
  for (uint32_t i = 0; i < 20; ++i) {
    packets.push_back({.opcode = i % 3 == 0 ? wire::Opcode::kWriteOnlyImmediate : wire::Opcode::kSendOnly,
                       .psn = wire::Psn(wire::Psn::kMask - 5) + i,
                       .length = i,
                       .payload = reinterpret_cast<const std::byte*>(text.data() + text.size() - i),
                       .remote_address = 8 * i,
                       .immediate = i});
  }
  const std::vector<std::byte> long_payload(300);
  packets.push_back({.psn = packets.back().psn + 1, .length = 300, .payload = long_payload.data()});
  ASSERT_EQ(writer.write(packets), 20U) << "a long packet gets a record of its own";
  EXPECT_TRUE(reader.read().empty());
  writer.publish();
  EXPECT_EQ(memory->records[2].stamp, 0U) << "an envelope, and one record for all";
  const wire::Batch batch = reader.read();
  ASSERT_EQ(batch.size(), 20U);
  for (size_t i = 0; i < batch.size(); ++i) expect_same_packet(batch[i], packets[i]);
  EXPECT_TRUE(reader.read().empty());
}

TEST(Ring, GivesUpWhatADeadWriterHadNotPublished) {
  const auto memory = std::make_unique<RingMemory>();
  RingWriter writer(*memory);
  RingReader reader(*memory);
  for (const uint32_t psn : {1, 7}) {
    const wire::Packet ack{.opcode = wire::Opcode::kAcknowledge, .psn = wire::Psn(psn)};
    ASSERT_EQ(writer.write({&ack, 1}), 1U);
    if (psn == 1) writer.publish();
  }
  ASSERT_EQ(reader.read().size(), 1U);
  ASSERT_TRUE(reader.read().empty());
  reader.note_writer_gone();
  const wire::Batch last = reader.read();
  ASSERT_EQ(last.size(), 1U);
  EXPECT_EQ(last[0].psn, wire::Psn(7));
  EXPECT_TRUE(reader.read().empty());
}

TEST(Ring, NeedsAFileThatCannotShrink) {
  const os::Descriptor loose(memfd_create("loose", 0));
  ASSERT_EQ(ftruncate(loose.get(), 4096), 0);
  EXPECT_FALSE(os::map_sealed_file(loose, 4096));
  EXPECT_FALSE(os::map_sealed_file(*os::make_sealed_file("short", 4096), 8192));
  EXPECT_TRUE(os::map_sealed_file(*os::make_sealed_file("right", 4096), 4096));
}

TEST(Notices, ShowsNoticesUntilTheirOwnerGoes) {
  Notices notices = *Notices::open();
  const Notices::Topic topic = notices.topic("test", {}, getpid());
  ASSERT_TRUE(notices.post(topic, 7));
  EXPECT_EQ(notices.find_foreign(topic), std::nullopt);
  {
    Notices other = *Notices::open();
    ASSERT_TRUE(other.post(topic, 8) && other.post(topic, 0));
    EXPECT_EQ(notices.list(topic), (std::vector<uint32_t>{0, 7, 8}));
    EXPECT_EQ(other.find_foreign(topic), 7);
  }
  EXPECT_EQ(notices.list(topic), std::vector<uint32_t>{7});
  notices.withdraw(topic, 7);
  EXPECT_EQ(notices.find(topic), std::nullopt);
}

TEST(Rendezvous, TurnsAwayAnotherUserAtBothEnds) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can be two users";
  const Listener listener = *listen_at_free_slot();
  const pid_t stranger = fork();
  if (stranger == 0) _exit(setuid(65534) == 0 ? dial_slot(listener.slot).error().code : 1);
  int status = 0;
  waitpid(stranger, &status, 0);
  EXPECT_EQ(WEXITSTATUS(status), EACCES);
  const auto caller = accept_caller(listener);
  ASSERT_FALSE(caller);
  EXPECT_EQ(caller.error().code, EACCES);

  const auto own = dial_slot(listener.slot);
  EXPECT_TRUE(own && accept_caller(listener));
}

}  // namespace
}  // namespace verbena::nic::link::shm
