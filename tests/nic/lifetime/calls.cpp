// The device as a guest: what it holds and for how long, and whose packets it takes. Each test runs in
// children, so that this process never opens it.
#include <fcntl.h>
#include <grp.h>
#include <rdma/rdma_cma.h>
#include <sys/resource.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <thread>

#include "child.hpp"

namespace verbena::verbs_test {
namespace {

constexpr uid_t kNobody = 65534;

long entries(const char* folder) { return std::distance(std::filesystem::directory_iterator(folder), {}); }

void become(uid_t user) {
  must(setgroups(0, nullptr));
  must(setgid(user));
  must(setuid(user));
}

/// Each side WRITEs into the other.
void exchange_data(const Device& device, const Child& other) {
  const End end(device);
  end.memory.word() = getpid();
  Target peer = other.connect(end);
  peer.address += sizeof(uint64_t);
  EXPECT_EQ(end.run({IBV_WR_RDMA_WRITE, {end.part(sizeof(uint64_t))}, peer}), IBV_WC_SUCCESS);
  other.exchange();
  EXPECT_NE(end.memory.word(sizeof(uint64_t)), 0u);
  other.exchange();
}

/// `body` gets a second process, which calls exchange_data() once.
void with_peer(const std::function<void(const Child& peer)>& body) {
  const Child child([&](const Child& /*parent*/) {
    const Child peer([](const Child& parent) { exchange_data(Device(), parent); });
    body(peer);
  });
}

TEST(Lifetime, TheLastContextTakesTheThreadTheDescriptorsAndTheSlotAlong) {
  const Child child([](const Child& /*parent*/) {
    const long descriptors = entries("/proc/self/fd");
    uint32_t slot = 0;
    long threads = 0;  // Counted late, since ThreadSanitizer starts one of its own with the first other.
    std::thread([&] { threads = entries("/proc/self/task") - 1; }).join();
    {
      auto first = std::make_unique<Device>();
      const Device second;
      first.reset();
      const Pair pair(second);
      EXPECT_TRUE(pair.works());
      slot = pair.client.qp->qp_num >> 16;
    }
    EXPECT_EQ(entries("/proc/self/fd"), descriptors);
    EXPECT_TRUE(eventually([&] { return entries("/proc/self/task") == threads; }));
    rdma_destroy_event_channel(rdma_create_event_channel());
    EXPECT_EQ(entries("/proc/self/fd"), descriptors);
    const Child next([&](const Child& /*parent*/) {
      const Device device;
      EXPECT_EQ(End(device).qp->qp_num >> 16, slot);
    });
  });
}

TEST(Lifetime, ADaemonProbesClosesEverythingAndOpensAgain) {
  with_peer([](const Child& peer) {
    std::vector<int> own;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
      own.push_back(std::stoi(entry.path().filename()));
    }
    Device().port();
    std::vector<int> logs;
    for (int number = 0; number < 64; ++number) {
      if (std::ranges::count(own, number) == 0) close(number);
    }
    while (logs.size() < 16) logs.push_back(memfd_create("log", 0));
    exchange_data(Device(), peer);
    for (const int log : logs) EXPECT_EQ(lseek(log, 0, SEEK_END), 0);
  });
}

TEST(Lifetime, StandardStreamsThatAreClosedStayFree) {
  with_peer([](const Child& peer) {
    const int output = fcntl(STDOUT_FILENO, F_DUPFD, 3);
    for (int number = 0; number < 3; ++number) close(number);
    const Device device;
    const auto completions = own(ibv_create_comp_channel(device.context.get()));
    rdma_event_channel* events = rdma_create_event_channel();
    exchange_data(device, peer);
    int taken = 0;
    for (int number = 0; number < 3; ++number) taken += fcntl(number, F_GETFD) != -1;
    dup2(output, STDOUT_FILENO);
    EXPECT_EQ(taken, 0);
    rdma_destroy_event_channel(events);
  });
}

void limit(int resource, rlim_t most) {
  const rlimit limits{most, most};
  must(setrlimit(resource, &limits));
}

TEST(Fallback, PeersBeyondTheDescriptorsUseUdpAndLeaveTheProgramSome) {
  const Child child([](const Child& /*parent*/) {
    std::deque<Child> peers;
    while (peers.size() < 12)
      peers.emplace_back([](const Child& parent) { exchange_data(Device(), parent); });
    limit(RLIMIT_NOFILE, entries("/proc/self/fd") + 32);
    const Device device;
    for (const Child& peer : peers) exchange_data(device, peer);
    for (int more = 0; more < 4; ++more) EXPECT_GE(dup(STDOUT_FILENO), 0);
  });
}

TEST(Fallback, AProcessThatMayMakeNoSharedMemoryUsesUdp) {
  with_peer([](const Child& peer) {
    limit(RLIMIT_FSIZE, 256 << 10);
    exchange_data(Device(), peer);
  });
}

TEST(Fallback, ARefusedRingLosesNothing) {
  const Child child([](const Child& /*parent*/) {
    const Child receiver([](const Child& sender) {
      limit(RLIMIT_NOFILE, 64);
      const Device device;
      const End end(device, {.type = IBV_QPT_UC});
      while (dup(STDOUT_FILENO) >= 0) {
      }
      sender.connect(end);
      must(end.receive());
      sender.exchange();
      EXPECT_EQ(end.next().byte_len, 3000u);
      sender.exchange();
    });
    const Device device;
    const End end(device, {.type = IBV_QPT_UC});
    receiver.connect(end);
    receiver.exchange();
    must(end.send(3000));
    receiver.exchange();
  });
}

TEST(Strangers, AConnectionOverSharedMemoryTakesNothingFromUdp) {
  const Child child([](const Child& /*parent*/) {
    const Child stranger([](const Child& victim) {
      setenv("VERBENA_LINK", "udp", 1);
      const Device device;
      const End end(device);
      end.memory.fill();
      const Target target = victim.exchange();
      end.connect(target.number, kImpatient);
      EXPECT_EQ(end.run({IBV_WR_RDMA_WRITE, {end.part(8)}, target}), IBV_WC_RETRY_EXC_ERR);
      victim.exchange();
    });
    const Device device;
    const Pair pair(device);
    stranger.exchange(pair.server.target());
    stranger.exchange();
    EXPECT_EQ(pair.server.memory.word(), 0u);
    EXPECT_TRUE(pair.works());
  });
}

// These need root.

TEST(Users, AChangeOfUserWithTheDeviceOpenBreaksNothing) {
  with_peer([](const Child& peer) {
    const Device device;
    become(kNobody);
    exchange_data(device, peer);
    EXPECT_TRUE(Pair(device).works());
  });
}

TEST(Users, ADeviceThatWasClosedOpensForTheNewUser) {
  const Child child([](const Child& /*parent*/) {
    const Child peer([](const Child& parent) {
      become(kNobody);
      parent.exchange();
      exchange_data(Device(), parent);
    });
    Device().port();
    become(kNobody);
    peer.exchange();
    exchange_data(Device(), peer);
  });
}

/// Sends one datagram of `bytes` to 127.0.0.1, from `address` and as `user`.
std::function<void(const Child&)> datagram_from(const char* address, uid_t user, uint32_t bytes) {
  return [=](const Child& receiver) {
    become(user);
    setenv("VERBENA_ADDRESS", address, 1);
    setenv("VERBENA_LINK", "udp", 1);
    const Device device;
    const End end(device, {.type = IBV_QPT_UD});
    end.connect(0);
    ibv_ah_attr path = device.address_of(gid_of("::ffff:127.0.0.1"));
    const auto handle = own(ibv_create_ah(device.pd.get(), &path));
    Request request(IBV_WR_SEND, {end.part(bytes)});
    request.wr.ud = {handle.get(), receiver.exchange().number, kQueueKey};
    EXPECT_EQ(end.run(request), IBV_WC_SUCCESS);
    receiver.exchange();
    receiver.exchange();
  };
}

TEST(Users, WithoutAnAddressOnlyOwnPacketsAreTaken) {
  const Child child([](const Child& /*parent*/) {
    const Child stranger(datagram_from("127.0.0.3", kNobody - 1, 10));
    const Child same_user(datagram_from("127.0.0.4", kNobody, 20));
    become(kNobody);
    const Device device;
    const End end(device, {.type = IBV_QPT_UD});
    end.connect(0);
    must(end.receive());
    for (const Child* sender : {&stranger, &same_user}) {
      sender->exchange(end.target());
      sender->exchange();
    }
    EXPECT_EQ(end.next().byte_len, kRoutingHeaderBytes + 20);
    for (const Child* sender : {&stranger, &same_user}) sender->exchange();
  });
}

}  // namespace
}  // namespace verbena::verbs_test
