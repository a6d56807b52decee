// A correct threaded program for the checkers. One thread posts, one polls, and the NIC's own does the rest.
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <thread>

#include "loopback.hpp"

// librdmacm calls it, though no installed header has it.
extern "C" int ibv_read_sysfs_file(const char* folder, const char* file, char* text, size_t bytes);

namespace {

constexpr int kRounds = 5;
constexpr size_t kBytes = 3000;

/// Only the completion orders the poster's writes before the poller's reads.
void post_and_poll(const Device& device) {
  for (int round = 0; round < kRounds; ++round) {
    const Buffer source(device, kBytes), target(device, kBytes);
    Connection connection(device);
    int note = 0;
    std::thread poller([&] {
      Connection::wait(connection.received);
      require(note == 1 && target.bytes[kBytes - 1] == 1, "the message and what came before it");
      connection.wait();
    });
    std::memset(source.bytes, note = 1, kBytes);
    connection.receive(target.mr);
    connection.post(IBV_WR_SEND, source.mr, nullptr);
    poller.join();
  }
}

/// The NIC's thread writes, and the program learns of it from a flag.
void watch_memory(const Device& device) {
  const Buffer source(device, kBytes), target(device, kBytes), one(device, 1), flag(device, 1);
  Connection connection(device);
  one.bytes[0] = source.bytes[0] = 1;
  connection.post(IBV_WR_RDMA_WRITE, source.mr, target.mr, 0);
  connection.post(IBV_WR_RDMA_WRITE, one.mr, flag.mr);
  while (__atomic_load_n(flag.bytes, __ATOMIC_ACQUIRE) == 0) usleep(100);
  require(target.bytes[0] == 1, "the data before its flag");
  connection.wait();
}

/// As a message with padding, or a buffer that is larger than what it holds.
void send_uninitialised(const Device& device) {
  const Buffer target(device, kBytes);
  void* bytes = std::malloc(kBytes);
  ibv_mr* mr = ibv_reg_mr(device.pd, bytes, kBytes, kAccess);
  Connection connection(device);
  connection.post(IBV_WR_RDMA_WRITE, mr, target.mr);
  connection.wait();
  ibv_dereg_mr(mr);
  std::free(bytes);
}

#ifdef __SANITIZE_THREAD__
/// The NIC's copy faults, and the sanitizer's handler is around ours.
void write_to_protected_memory(const Device& device) {
  const Buffer source(device, kBytes);
  void* page = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ibv_mr* mr = ibv_reg_mr(device.pd, page, kBytes, kAccess);
  require(mprotect(page, kBytes, PROT_NONE) == 0, "mprotect");
  Connection connection(device);
  connection.post(IBV_WR_RDMA_WRITE, source.mr, mr);
  ibv_wc completion{};
  while (ibv_poll_cq(connection.sent, 1, &completion) == 0) usleep(100);
  require(completion.status != IBV_WC_SUCCESS, "an error");
  ibv_dereg_mr(mr);
}

/// The NIC's thread takes a call, and gets a descriptor that the library has just used on this thread.
void be_watched(const Device& device) {
  const Connection connection(device);
  char text[64];
  require(ibv_read_sysfs_file(device.context->device->ibdev_path, "node_type", text, sizeof text) > 0,
          "sysfs");
  require(std::system("\"$VERBENA\" stat --pid $PPID --interval 1ms >/dev/null") == 0, "verbena stat");
}
#endif

}  // namespace

int main(int count, char** /*words*/) {
  // With an argument it leaves the device open, as librdmacm does.
  static const Device* const device = new Device;
  std::thread other(post_and_poll, std::cref(*device));
  post_and_poll(*device);
  other.join();
  watch_memory(*device);
  send_uninitialised(*device);
#ifdef __SANITIZE_THREAD__
  write_to_protected_memory(*device);
  be_watched(*device);
#endif
  if (count == 1) delete device;
}
