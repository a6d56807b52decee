// What 10,000 idle connected queue pairs cost, as JSON: memory, a busy pair's message rate, and CPU at rest.

#include <malloc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>
#include <thread>
#include <vector>

#include "lib/verbs/verbs.hpp"
#include "os/clock.hpp"

namespace verbena {
namespace {

using namespace std::chrono_literals;

constexpr int kIdleQueuePairs = 10'000;
constexpr uint32_t kBusyDepth = 128;
constexpr int kAlternations = 4;
constexpr int kWriteAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;

void require(bool done, const char* action) {
  if (done) return;
  std::fprintf(stderr, "idle_queue_pairs: cannot %s\n", action);
  std::exit(1);
}

size_t heap_bytes() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

class Workbench {
 public:
  Workbench() {
    ibv_device** devices = ibv_get_device_list(nullptr);
    require(devices != nullptr && devices[0] != nullptr, "find a device; run this under `verbena run`");
    context_.reset(ibv_open_device(devices[0]));
    ibv_free_device_list(devices);
    require(context_ && ibv_query_gid(context_.get(), 1, 0, &gid_) == 0, "open the device");
    domain_.reset(ibv_alloc_pd(context_.get()));
    completions_.reset(ibv_create_cq(context_.get(), kBusyDepth, nullptr, nullptr, 0));
    memory_ = lib::verbs::Memory::allocate(domain_.get(), 4096, kWriteAccess).value_or(lib::verbs::Memory());
    require(completions_ && !memory_.bytes().empty(), "create a completion queue and a region");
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
    ibv_qp_init_attr spec{
        .send_cq = completions_.get(),
        .recv_cq = completions_.get(),
        .cap = {.max_send_wr = depth, .max_recv_wr = depth, .max_send_sge = 1, .max_recv_sge = 1},
        .qp_type = IBV_QPT_RC};
    ibv_qp* one = queue_pairs_.emplace_back(ibv_create_qp(domain_.get(), &spec)).get();
    ibv_qp* other = queue_pairs_.emplace_back(ibv_create_qp(domain_.get(), &spec)).get();
    require(one != nullptr && other != nullptr, "create a queue pair");
    connect(one, other->qp_num);
    connect(other, one->qp_num);
    ibv_wc none;
    ibv_poll_cq(completions_.get(), 1, &none);
  }

  void connect(ibv_qp* queue_pair, uint32_t peer) const {
    ibv_qp_attr attributes{.path_mtu = IBV_MTU_1024,
                           .dest_qp_num = peer,
                           .qp_access_flags = kWriteAccess,
                           .ah_attr = {.grh = {.dgid = gid_, .hop_limit = 64}, .is_global = 1, .port_num = 1},
                           .port_num = 1,
                           .timeout = 14,
                           .retry_cnt = 7};
    const std::pair<ibv_qp_state, int> steps[] = {
        {IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS},
        {IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                          IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER},
        {IBV_QPS_RTS,
         IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC}};
    for (const auto& [state, mask] : steps) {
      attributes.qp_state = state;
      require(ibv_modify_qp(queue_pair, &attributes, IBV_QP_STATE | mask) == 0, "connect a queue pair");
    }
  }

  void write_one_batch() {
    const auto address = reinterpret_cast<uintptr_t>(memory_.bytes().data());
    ibv_sge part{address, 8, memory_.local_key()};
    ibv_send_wr request{.sg_list = &part, .num_sge = 1, .opcode = IBV_WR_RDMA_WRITE};
    request.wr.rdma = {address + 64, memory_.remote_key()};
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

  lib::verbs::Context context_;
  ibv_gid gid_{};
  lib::verbs::Domain domain_;
  lib::verbs::CompletionQueue completions_;
  lib::verbs::Memory memory_;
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
