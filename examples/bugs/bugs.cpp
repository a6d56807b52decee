// Typical RDMA bugs, each beside its cure. `example_bugs NAME` has that bug; without a name it has none.
//
//   verbena run --strict -- example_bugs missing-fence
//   verbena run --timing adverse -- example_bugs last-byte
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <string_view>

#include "loopback.hpp"

namespace {

constexpr size_t kSize = 4096;

void changed_buffer(const Device& device, bool bug) {
  const Buffer source(device, 8), target(device, 8);
  Connection connection(device);
  source.bytes[0] = 1;
  connection.post(IBV_WR_RDMA_WRITE, source.mr, target.mr);
  if (bug) source.bytes[0] = 2;
  connection.wait();
  require(target.bytes[0] == 1, "the target got what was posted");
}

void freed_buffer(const Device& device, bool bug) {
  Buffer source(device, 64), target(device, 64);
  Connection connection(device);
  connection.post(IBV_WR_RDMA_WRITE, source.mr, target.mr);
  if (!bug) connection.wait();
  std::free(source.bytes);
  source.bytes = nullptr;
}

void freed_receive(const Device& device, bool bug) {
  Buffer source(device, 64), target(device, 64);
  Connection connection(device);
  connection.receive(target.mr);
  if (bug) {
    std::free(target.bytes);
    target.bytes = nullptr;
  }
  connection.post(IBV_WR_SEND, source.mr, nullptr);
  Connection::wait(connection.received);
  connection.wait();
}

void deregistered_buffer(const Device& device, bool bug) {
  Buffer source(device, kSize), target(device, kSize);
  Connection connection(device);
  connection.post(IBV_WR_RDMA_WRITE, source.mr, target.mr);
  if (!bug) connection.wait();
  ibv_dereg_mr(source.mr);
  source.mr = nullptr;
}

/// A registration cache that does not notice munmap() gives out the key of the old pages.
void stale_key(const Device& device, bool bug) {
  const Buffer target(device, kSize);
  Connection connection(device);
  constexpr int kRights = PROT_READ | PROT_WRITE, kKind = MAP_PRIVATE | MAP_ANONYMOUS;
  void* pages = mmap(nullptr, kSize, kRights, kKind, -1, 0);
  ibv_mr* cached = ibv_reg_mr(device.pd, pages, kSize, kAccess);
  require(mmap(pages, kSize, kRights, kKind | MAP_FIXED, -1, 0) == pages, "mmap");
  if (!bug) {
    ibv_dereg_mr(cached);
    cached = ibv_reg_mr(device.pd, pages, kSize, kAccess);
  }
  connection.post(IBV_WR_RDMA_WRITE, cached, target.mr);
  connection.wait();
  ibv_dereg_mr(cached);
  munmap(pages, kSize);
}

void send_queue_full(const Device& device, bool bug) {
  const Buffer source(device, 8), target(device, 8);
  Connection connection(device, {.sends = 4});
  for (int count = 1; count <= 8; ++count) {
    const bool signals = !bug && count % 4 == 0;
    connection.post(IBV_WR_RDMA_WRITE, source.mr, target.mr, signals ? IBV_SEND_SIGNALED : 0);
    signals ? connection.wait() : static_cast<void>(usleep(1000));
  }
}

void read_depth(const Device& device, bool bug) {
  const Buffer local(device, 8), remote(device, 8);
  Connection connection(device, {.reads_sent = static_cast<uint8_t>(bug ? 4 : 1), .reads_taken = 1});
  for (int count = 0; count < 4; ++count) connection.post(IBV_WR_RDMA_READ, local.mr, remote.mr);
  for (int count = 0; count < 4; ++count) connection.wait();
}

void missing_fence(const Device& device, bool bug) {
  const Buffer origin(device, kSize), relay(device, kSize), target(device, kSize);
  Connection connection(device);
  origin.bytes[0] = 1;
  connection.post(IBV_WR_RDMA_READ, relay.mr, origin.mr, 0);
  connection.post(IBV_WR_RDMA_WRITE, relay.mr, target.mr, IBV_SEND_SIGNALED | (bug ? 0 : IBV_SEND_FENCE));
  connection.wait();
  require(target.bytes[0] == 1, "the target got what was read");
}

void cq_overrun(const Device& device, bool bug) {
  const Buffer source(device, 8), target(device, 8);
  Connection connection(device, {.completions = bug ? 3 : 8});
  for (int count = 0; count < 8; ++count) connection.post(IBV_WR_RDMA_WRITE, source.mr, target.mr);
  usleep(100'000);  // Other work.
  for (int count = 0; count < std::min(8, connection.sent->cqe); ++count) connection.wait();
}

void memlock(const Device& device, bool bug) {
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  const size_t allowed = std::min<rlim_t>(limit.rlim_cur, 64 << 20);
  const Buffer pool(device, bug ? 2 * allowed : allowed / 2);
}

void iova_offset(const Device& device, bool bug) {
  const Buffer buffer(device, 64);
  const uint64_t in_page = reinterpret_cast<uintptr_t>(buffer.bytes) % getpagesize();
  ibv_mr* mr = ibv_reg_mr_iova(device.pd, buffer.bytes, 64, 0x100000 + (bug ? 1 : in_page), kAccess);
  require(mr != nullptr, "ibv_reg_mr_iova");
  ibv_dereg_mr(mr);
}

void spin_until_set(const char& byte) {
  while (__atomic_load_n(&byte, __ATOMIC_ACQUIRE) == 0) continue;
}

void last_byte(const Device& device, bool bug) {
  const Buffer source(device, kSize), target(device, kSize);
  Connection connection(device);
  std::memset(source.bytes, 1, kSize);
  for (int round = 0; round < 20; ++round) {
    std::memset(target.bytes, 0, kSize);
    connection.post(IBV_WR_RDMA_WRITE, source.mr, target.mr);
    bug ? spin_until_set(target.bytes[kSize - 1]) : connection.wait();
    require(std::memcmp(source.bytes, target.bytes, kSize) == 0, "the whole message has arrived");
    if (bug) connection.wait();
  }
}

/// The data goes on one connection, and the notice of it on another.
void queue_pair_order(const Device& device, bool bug) {
  const Buffer source(device, 8), target(device, 8), notice(device, 8), inbox(device, 8);
  Connection data(device), control(device);
  for (char round = 1; round <= 5; ++round) {
    source.bytes[0] = round;
    control.receive(inbox.mr);
    data.post(IBV_WR_RDMA_WRITE, source.mr, target.mr);
    if (!bug) data.wait();
    control.post(IBV_WR_SEND, notice.mr, nullptr);
    Connection::wait(control.received);
    require(target.bytes[0] == round, "the data came before its notice");
    control.wait();
    if (bug) data.wait();
  }
}

constexpr struct {
  const char* name;
  void (*run)(const Device& device, bool bug);
} kBugs[] = {{"changed-buffer", changed_buffer},
             {"freed-buffer", freed_buffer},
             {"freed-receive", freed_receive},
             {"deregistered-buffer", deregistered_buffer},
             {"stale-key", stale_key},
             {"send-queue-full", send_queue_full},
             {"read-depth", read_depth},
             {"missing-fence", missing_fence},
             {"cq-overrun", cq_overrun},
             {"memlock", memlock},
             {"iova-offset", iova_offset},
             {"last-byte", last_byte},
             {"queue-pair-order", queue_pair_order}};

}  // namespace

int main(int count, char** words) {
  const std::string_view wanted = count > 1 ? words[1] : "";
  if (count > 2 ||
      (count == 2 && std::ranges::none_of(kBugs, [&](auto bug) { return bug.name == wanted; }))) {
    std::fprintf(stderr, "usage: %s [BUG]; the bugs are:\n", words[0]);
    for (const auto& bug : kBugs) std::fprintf(stderr, "  %s\n", bug.name);
    return 2;
  }
  const Device device;
  for (const auto& bug : kBugs) {
    if (wanted.empty() || wanted == bug.name) bug.run(device, !wanted.empty());
  }
}
