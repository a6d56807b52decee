// What 10,000 idle connected queue pairs cost, as JSON: memory, a busy pair's message rate, and CPU at rest.

#include <malloc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>
#include <thread>
#include <vector>

#include "bench_device.hpp"
#include "os/clock.hpp"

namespace verbena {
namespace {

using namespace std::chrono_literals;
using bench::require;

constexpr int kIdleQueuePairs = 10'000;
constexpr uint32_t kBusyDepth = 128;
constexpr int kAlternations = 4;

size_t heap_bytes() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

class Workbench {
 public:
  Workbench() {
    completions_.reset(ibv_create_cq(device_.context.get(), kBusyDepth, nullptr, nullptr, 0));
    require(completions_ != nullptr, "create a completion queue");
    add_connected_pair(kBusyDepth);
    queue_pairs_.reserve(2 + kIdleQueuePairs);
  }

  /// Returns by how much the heap grew for each.
  size_t add_idle(uint32_t depth) {
    const size_t before = heap_bytes();
    for (int made = 0; made < kIdleQueuePairs; made += 2) add_connected_pair(depth);
    // They are not idle until their hellos have been answered.
    measure_rate(50ms);
    return (heap_bytes() - before) / kIdleQueuePairs;
  }
  void remove_idle() {
    queue_pairs_.resize(2);
    // A destroyed queue pair goes on answering resends for a moment.
    measure_rate(250ms);
  }

  /// Millions of 8-byte WRITEs a second on the first pair.
  double measure_rate(Duration length) {
    const Time start = os::now();
    double messages = 0;
    for (; os::now() < start + length; messages += kBusyDepth) write_one_batch();
    return messages * 1e3 / static_cast<double>((os::now() - start).count());
  }

 private:
  void add_connected_pair(uint32_t depth) {
    ibv_qp* one = queue_pairs_.emplace_back(device_.create_queue_pair(completions_.get(), depth)).get();
    ibv_qp* other = queue_pairs_.emplace_back(device_.create_queue_pair(completions_.get(), depth)).get();
    device_.connect(one, other->qp_num);
    device_.connect(other, one->qp_num);
    ibv_wc none;
    ibv_poll_cq(completions_.get(), 1, &none);
  }

  void write_one_batch() {
    const auto address = reinterpret_cast<uintptr_t>(device_.memory.bytes().data());
    ibv_sge part{address, 8, device_.memory.local_key()};
    ibv_send_wr request{.sg_list = &part, .num_sge = 1, .opcode = IBV_WR_RDMA_WRITE};
    request.wr.rdma = {address + 64, device_.memory.remote_key()};
    for (uint32_t posted = 1; posted <= kBusyDepth; ++posted) {
      request.send_flags = posted == kBusyDepth ? IBV_SEND_SIGNALED : 0;
      ibv_send_wr* refused = nullptr;
      require(ibv_post_send(queue_pairs_.front().get(), &request, &refused) == 0, "post a WRITE");
    }
    ibv_wc completion{.status = IBV_WC_GENERAL_ERR};
    while (ibv_poll_cq(completions_.get(), 1, &completion) == 0) {
    }
    require(completion.status == IBV_WC_SUCCESS, "complete a WRITE");
  }

  bench::Device device_;
  lib::verbs::CompletionQueue completions_;
  std::vector<lib::verbs::QueuePair> queue_pairs_;
};

double cpu_percent_at_rest() {
  std::this_thread::sleep_for(100ms);
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(500ms);
  return static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC / 0.5 * 100;
}

void measure_idle_queue_pairs() {
  Workbench bench;
  double alone = 0;
  double with_idle = 0;
  std::array<size_t, kAlternations> bytes{};
  // The best of a few short turns each, since noise only ever slows one.
  for (int turn = 0; turn < kAlternations; ++turn) {
    bench.remove_idle();
    alone = std::max(alone, bench.measure_rate(50ms));
    bytes[turn] = bench.add_idle(turn == kAlternations - 1 ? 2 : 1);
    with_idle = std::max(with_idle, bench.measure_rate(50ms));
  }
  // The first turn also grew the tables. The last had a second place in each queue, which shows what one
  // takes.
  const size_t queues = bytes.back() - bytes[kAlternations - 2];
  fmt::print(R"({{"rate_alone": {}, "rate_with_idle": {}, "bytes_each": {}, "idle_cpu_percent": {}}})", alone,
             with_idle, bytes.front() - queues, cpu_percent_at_rest());
}

}  // namespace
}  // namespace verbena

int main() { verbena::measure_idle_queue_pairs(); }
