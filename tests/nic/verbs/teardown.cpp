// A wait for an event, while the program destroys what it waits on. The window is a few instructions wide, so
// this program's own read() does what another thread could do there.
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <optional>
#include <utility>

#include "fixtures.hpp"

namespace {
thread_local const std::function<void()>* after_next_read = nullptr;
}

extern "C" [[gnu::visibility("default")]] ssize_t read_then_act(int, void*, size_t) asm("read");

ssize_t read_then_act(int descriptor, void* bytes, size_t size) {
  const ssize_t count = syscall(SYS_read, descriptor, bytes, size);
  if (const auto* action = std::exchange(after_next_read, nullptr)) (*action)();
  return count;
}

namespace verbena::verbs_test {
namespace {

/// `wait` has read the descriptor when `destroy` takes its event away. It must go on as if none had come.
void expect_wait_to_outlive(int descriptor, const std::function<int()>& wait,
                            const std::function<void()>& destroy) {
  must(fcntl(descriptor, F_SETFL, O_NONBLOCK));
  ASSERT_TRUE(is_readable(descriptor, 20'000));
  after_next_read = &destroy;
  EXPECT_EQ(wait() == 0 ? 0 : errno, EAGAIN);
  EXPECT_EQ(std::exchange(after_next_read, nullptr), nullptr);
  EXPECT_EQ(fcntl(descriptor, F_GETFD), -1) << "the descriptor is still open";
}

TEST(Teardown, AWaitOutlivesItsCompletionChannel) {
  const Device device;
  auto channel = own(ibv_create_comp_channel(device.context.get()));
  std::optional<Pair> pair(std::in_place, device, Shape{.channel = channel.get()});
  must(ibv_req_notify_cq(pair->server.cq, 0));
  ASSERT_TRUE(pair->works());
  ibv_cq* cq = nullptr;
  void* cq_context = nullptr;
  expect_wait_to_outlive(
      channel->fd, [&] { return ibv_get_cq_event(channel.get(), &cq, &cq_context); },
      [&] {
        pair.reset();
        channel.reset();
      });
}

TEST(Teardown, AWaitOutlivesItsContext) {
  std::optional<Device> device(std::in_place);
  std::optional<Pair> pair(std::in_place, *device);
  const End& client = pair->client;
  ASSERT_EQ(client.run({IBV_WR_RDMA_WRITE, {client.part(8)}, client.target(client.memory.size())}),
            IBV_WC_REM_ACCESS_ERR);
  ibv_async_event event{};
  expect_wait_to_outlive(
      device->context->async_fd, [&] { return ibv_get_async_event(device->context.get(), &event); },
      [&] {
        pair.reset();
        device.reset();
      });
}

}  // namespace
}  // namespace verbena::verbs_test
