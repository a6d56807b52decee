#include <gtest/gtest.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <algorithm>
#include <thread>

#include "core/wire/hello.hpp"
#include "core/wire/socket_address.hpp"
#include "nic/link/udp/udp_link.hpp"
#include "os/clock.hpp"
#include "os/guarded.hpp"

namespace verbena::nic::link {
namespace {

using Payload = std::vector<std::byte>;

Payload patterned(size_t size) {
  Payload bytes(size);
  for (size_t at = 0; at < size; ++at) bytes[at] = std::byte(at * 7 + at / 251);
  return bytes;
}

/// What one process has of the link.
struct Station final : Receiver {
  explicit Station(uint8_t own_slot, const Config& config = {.mode = Mode::kUdp})
      : slot(own_slot), notices(Notices::open().value()) {
    const Addresses addresses = Addresses::discover(config.address).value();
    address = addresses.gids().front().address;
    link = UdpLink::open(config, addresses, slot, notices, counters).value();
  }

  void handle_batch(wire::Batch batch) override {
    ASSERT_EQ(batch.size(), 1U);
    const wire::Packet& packet = batch.front();
    packets.push_back(packet);
    payloads.insert(payloads.end(), packet.payload, packet.payload + packet.length);
  }
  /// Loopback delivers before the send returns, unless the kernel is very busy.
  void receive(size_t expected = 0) {
    pollfd inputs[] = {{link->descriptors()[0], POLLIN}, {link->descriptors()[1], POLLIN}};
    while (poll(inputs, 2, packets.size() < expected ? 5000 : 0) > 0) link->receive(*this);
  }
  wire::Packet packet_for(const Station& peer) const {
    return {.path = {address, peer.address}, .destination_qp = wire::Qpn(peer.slot << 16 | 5)};
  }
  bool send(const wire::Packet& packet) {
    link->begin(os::now());
    const bool readable = link->send(packet);
    link->flush();
    return readable;
  }

  uint8_t slot;
  wire::Address address;
  Notices notices;
  Counters counters;
  std::unique_ptr<UdpLink> link;
  std::vector<wire::Packet> packets;
  Payload payloads;
};

/// Each test has a network namespace of its own, with only loopback.
class Udp : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(unshare(CLONE_NEWNET) == 0 || unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0);
    ifreq request{.ifr_ifrn = {"lo"}};
    request.ifr_flags = IFF_UP;
    ASSERT_EQ(ioctl(plain_socket().get(), SIOCSIFFLAGS, &request), 0);
  }

  static os::Descriptor plain_socket() { return os::Descriptor(socket(AF_INET, SOCK_DGRAM, 0)); }

  static void set_interface_mtu(int mtu) {
    ifreq request{.ifr_ifrn = {"lo"}};
    request.ifr_mtu = mtu;
    ASSERT_EQ(ioctl(plain_socket().get(), SIOCSIFMTU, &request), 0);
  }

  static void expect_a_write_arrives(Station& sender, Station& receiver, uint32_t mtu) {
    sender.receive();
    receiver.receive();
    const Payload payload = patterned(65536 + 3);
    wire::Packet burst = sender.packet_for(receiver);
    burst.opcode = wire::Opcode::kWriteOnlyImmediate;
    burst.path.traffic_class = 0x68;
    burst.count = wire::packets_for(payload.size(), mtu);
    burst.mtu = mtu;
    burst.length = burst.dma_length = payload.size();
    burst.payload = payload.data();
    ASSERT_TRUE(sender.send(burst));
    receiver.receive(burst.count);
    ASSERT_EQ(receiver.packets.size(), burst.count);
    EXPECT_TRUE(receiver.payloads == payload);
    EXPECT_EQ(receiver.packets.front().opcode, wire::Opcode::kWriteFirst);
    EXPECT_EQ(receiver.packets.back().opcode, wire::Opcode::kWriteLastImmediate);
    EXPECT_EQ(receiver.packets.back().psn.value(), burst.count - 1);
    EXPECT_EQ(receiver.packets.back().path.source, sender.address);
    EXPECT_EQ(receiver.packets.back().path.traffic_class, 0x68 | 2) << "with ECT(0)";
    EXPECT_EQ(sender.counters.udp_packets_sent, burst.count);
  }

  /// Whether a packet and a management datagram for each station reach it, and no other.
  static bool all_are_steered(std::vector<std::unique_ptr<Station>>& stations) {
    for (auto& station : stations) {
      station->receive();
      station->packets.clear();
    }
    for (auto& station : stations) {
      const wire::Packet packet = stations.front()->packet_for(*station);
      const wire::Mad mad = wire::encode_hello({.target = packet.destination_qp});
      stations.front()->send(packet);
      stations.front()->send(wire::management_packet(packet.path, mad));
    }
    return std::ranges::all_of(stations, [](auto& station) {
      station->receive();
      return station->packets.size() == 2 && raw(station->packets[0].destination_qp) >> 16 == station->slot &&
             station->packets[1].destination_qp == wire::kManagementQp;
    });
  }

  static bool steering_settles(std::vector<std::unique_ptr<Station>>& stations) {
    for (int attempt = 0, in_a_row = 0; attempt < 100; ++attempt) {
      in_a_row = all_are_steered(stations) ? in_a_row + 1 : 0;
      if (in_a_row == 3) return true;
      std::this_thread::sleep_for(std::chrono::milliseconds(6));
    }
    return false;
  }
};

TEST_F(Udp, CarriesABurstWithAndWithoutOffloadAtEitherEnd) {
  for (const int offloads : {0, 1, 2, 3}) {
    Station sender(1, {.mode = Mode::kUdp, .offload = (offloads & 1) != 0});
    Station receiver(2, {.address = wire::Address::from_ipv4(0x7f000002), .offload = (offloads & 2) != 0});
    expect_a_write_arrives(sender, receiver, 4096);
  }
}

TEST_F(Udp, SteersToAProcessThatHasNotReadItsSocketYet) {
  constexpr size_t kPackets = 40;
  Station first(1);
  Station second(2);
  Station third(3);
  for (size_t count = 0; count < kPackets; ++count) {
    first.send(first.packet_for(second));
    first.send(first.packet_for(third));
  }
  first.receive();
  ASSERT_EQ(first.packets.size(), 0U);
  for (Station* station : {&second, &third}) {
    station->receive(kPackets);
    EXPECT_EQ(station->packets.size(), kPackets);
  }
}

TEST_F(Udp, CarriesABurstOverIpv6) {
  Station sender(1, {.address = kLoopback6});
  Station receiver(2, {.address = kLoopback6});
  expect_a_write_arrives(sender, receiver, 1024);
}

TEST_F(Udp, TheMtuFollowsTheInterface) {
  EXPECT_EQ(Addresses::discover({})->mtu(), 4096U);
  set_interface_mtu(1500);
  EXPECT_EQ(Addresses::discover({})->mtu(), 1024U);
  // The step is where Linux has it.
  set_interface_mtu(4191);
  EXPECT_EQ(Addresses::discover({})->mtu(), 2048U);
  set_interface_mtu(4192);
  EXPECT_EQ(Addresses::discover({})->mtu(), 4096U);
  Station sender(1);
  Station receiver(2);
  expect_a_write_arrives(sender, receiver, 1024);
}

TEST_F(Udp, CountsPacketsThatAreTooLargeForTheInterface) {
  set_interface_mtu(1500);
  Station station(1);
  const Payload payload = patterned(2 * 4096 + 8);
  wire::Packet burst = station.packet_for(station);
  burst.count = 3;
  burst.mtu = 4096;
  burst.length = payload.size();
  burst.payload = payload.data();
  station.send(burst);
  station.receive(1);
  EXPECT_EQ(station.counters.packets_undeliverable, 2U);
  EXPECT_EQ(station.payloads.size(), 8U);
}

TEST_F(Udp, AWindowFitsASmallSocketBuffer) {
  for (const uint32_t length : {8, 1024, 4096}) {
    Station station(1, {.mode = Mode::kUdp, .socket_buffer = 208 << 10, .offload = false});
    const engine::TxQueueConfig tx_queue = station.link->tx_queue_config(station.address);
    const Payload payload = patterned(length);
    wire::Packet packet = station.packet_for(station);
    packet.length = length;
    packet.payload = payload.data();
    const size_t count = tx_queue.window_bytes / (length + tx_queue.packet_overhead) + 1;
    for (size_t sent = 0; sent < count; ++sent) station.send(packet);
    station.receive(count);
    EXPECT_EQ(station.packets.size(), count);
  }
}

TEST_F(Udp, SteersToEachProcessAsOthersComeAndGo) {
  std::vector<std::unique_ptr<Station>> stations;
  for (const uint8_t slot : {9, 3, 200, 1, 254, 77}) stations.push_back(std::make_unique<Station>(slot));
  EXPECT_TRUE(all_are_steered(stations));
  stations.erase(stations.begin() + 1, stations.begin() + 3);
  EXPECT_TRUE(steering_settles(stations));
  stations.erase(stations.begin());
  stations.push_back(std::make_unique<Station>(3));
  EXPECT_TRUE(steering_settles(stations));
}

TEST_F(Udp, CountsMalformedAndCorruptDatagramsAndDeliversNone) {
  Station station(1);
  const os::Descriptor stranger = plain_socket();
  const wire::SocketAddress name(kLoopback4, wire::kRocePort);
  for (const size_t size : {0, 3, 12, 17, 5000, 65000, 16, 64}) {
    const Payload zeros(size);
    ASSERT_EQ(sendto(stranger.get(), zeros.data(), size, 0, &name.any, name.size()),
              static_cast<ssize_t>(size));
  }
  station.send(station.packet_for(station));
  station.receive(1);
  EXPECT_EQ(station.packets.size(), 1U);
  EXPECT_EQ(station.counters.undecodable_packets, 6U);
  EXPECT_EQ(station.counters.icrc_errors, 2U);
}

TEST_F(Udp, SendsNothingOfABurstThatRunsIntoUnmappedMemory) {
  os::install_memory_guard();
  Station station(1);
  auto* pages = static_cast<std::byte*>(mmap(nullptr, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(pages + 4096, 4096, PROT_NONE);
  wire::Packet burst = station.packet_for(station);
  burst.count = 2;
  burst.mtu = 4096;
  burst.length = 8192;
  burst.payload = pages;
  EXPECT_FALSE(station.send(burst));
  EXPECT_EQ(station.counters.udp_packets_sent, 0U);
  munmap(pages, 8192);
}

TEST_F(Udp, EachMemberOfAGroupGetsOneCopy) {
  for (const char* name : {"239.1.2.3", "ff0e::ffff:239.1.2.3", "ff01:0:0:2:c985::"}) {
    const wire::Address group = *wire::parse_address(name);
    Station sender(1);
    Station member(2);
    Station leaver(3);
    for (Station* station : {&sender, &member, &leaver}) ASSERT_TRUE(station->link->join(group));
    leaver.link->leave(group);
    sender.send({.path = {sender.address, group},
                 .opcode = wire::Opcode::kDatagram,
                 .destination_qp = wire::kMulticastQp});
    for (Station* station : {&sender, &member}) {
      station->receive(1);
      ASSERT_EQ(station->packets.size(), 1U) << name;
      EXPECT_EQ(station->packets[0].path.destination, group);
    }
    leaver.receive();
    EXPECT_TRUE(leaver.packets.empty());
  }
}

TEST_F(Udp, SuggestsAnotherAddressWhenThePortIsTaken) {
  const os::Descriptor holder = plain_socket();
  const wire::SocketAddress name(kLoopback4, wire::kRocePort);
  ASSERT_EQ(bind(holder.get(), &name.any, name.size()), 0);
  Notices notices = Notices::open().value();
  Counters counters;
  const auto link = UdpLink::open({}, *Addresses::discover({}), 1, notices, counters);
  ASSERT_FALSE(link);
  EXPECT_EQ(link.error().code, EADDRINUSE);
  EXPECT_NE(link.error().message.find("--address 127.0.0.2"), std::string::npos);
}

TEST_F(Udp, SaysWhyAnAddressCannotBeUsedOrReached) {
  const wire::Address elsewhere = *wire::parse_address("192.0.2.9");
  EXPECT_EQ(Addresses::discover(elsewhere).error().code, EADDRNOTAVAIL);
  EXPECT_EQ(Addresses::discover({})->source_for(elsewhere).error().code, ENETUNREACH);
  EXPECT_EQ(Addresses::discover({})->source_for(kLoopback6), kLoopback6);
  EXPECT_EQ(Addresses::discover(kLoopback4)->source_for(kLoopback6).error().code, ENETUNREACH);
}

}  // namespace
}  // namespace verbena::nic::link
