// fan_out multicast|unicast MEMBERS MEGABYTES
//
// Gives the same bytes to several processes on this host: through the switch at 127.0.0.1, or over a
// connection to each. Both ways post 64 KiB WRITEs, keep 256 KiB under way to each member, and sleep while
// they wait.

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include <verbena/groups.hpp>

#include "lib/verbs/cm.hpp"
#include "os/clock.hpp"

namespace {

using namespace std::chrono_literals;
using namespace verbena;

constexpr size_t kWriteBytes = 64 << 10;
constexpr uint32_t kWritesUnderWay = 4;
constexpr uint16_t kFirstPort = 18900;
constexpr Duration kPatience = 60s;
constexpr std::byte kFilling{0x5a};

template <typename T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

void must_succeed(int code, const char* action) {
  if (code != 0) must<void>(lib::verbs::cannot(action));
}

double cpu_seconds() {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

template <typename Send>
void measure(uint64_t writes, Send send) {
  const double cpu_before = cpu_seconds();
  const Time start = os::now();
  send();
  const double gigabytes = static_cast<double>(writes * kWriteBytes) / 1e9;
  const std::chrono::duration<double> taken = os::now() - start;
  fmt::print("{{\"GB/s\": {}, \"cpu_s/GB\": {}}}\n", gigabytes / taken.count(),
             (cpu_seconds() - cpu_before) / gigabytes);
}

GroupOptions bench_group() { return {.switch_host = "127.0.0.1", .group = "bench"}; }

void multicast(std::span<std::byte> memory, size_t members, uint64_t writes) {
  GroupSender group(bench_group(), memory);
  if (!group.admit(members, kPatience)) throw std::runtime_error("the members did not join");
  measure(writes, [&] {
    std::array<uint64_t, kWritesUnderWay> under_way{};
    for (uint64_t count = 0; count < writes; ++count) {
      group.wait(under_way[count % kWritesUnderWay]);
      under_way[count % kWritesUnderWay] = group.write(memory, 0);
    }
    group.wait(under_way[(writes - 1) % kWritesUnderWay]);
  });
  group.close();
}

/// What the queue pairs of one process share.
struct Verbs {
  Verbs(ibv_context* device, std::span<std::byte> memory)
      : domain(ibv_alloc_pd(device)),
        region(must(lib::verbs::register_memory(domain.get(), memory,
                                                IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE))),
        channel(ibv_create_comp_channel(device)),
        completions(ibv_create_cq(device, 4096, nullptr, channel.get(), 0)) {}

  ibv_wc next_completion() const {
    ibv_wc completion{};
    for (bool armed = false; ibv_poll_cq(completions.get(), 1, &completion) == 0; armed = !armed) {
      ibv_cq* queue = nullptr;
      void* context = nullptr;
      must_succeed(
          armed ? ibv_get_cq_event(channel.get(), &queue, &context) : ibv_req_notify_cq(completions.get(), 0),
          "wait");
      if (queue != nullptr) ibv_ack_cq_events(queue, 1);
    }
    if (completion.status != IBV_WC_SUCCESS) throw std::runtime_error(ibv_wc_status_str(completion.status));
    return completion;
  }

  lib::verbs::Domain domain;
  lib::verbs::Registration region;
  lib::verbs::CompletionChannel channel;
  lib::verbs::CompletionQueue completions;
};

void unicast_member(std::span<std::byte> memory, uint16_t port, int ready) {
  const auto events = must(lib::verbs::create_event_channel());
  const auto listener = must(lib::verbs::listen(events.get(), "127.0.0.1", port));
  close(ready);
  const Verbs verbs(listener->verbs, memory);
  const lib::verbs::Identifier peer(
      must(lib::verbs::expect_event(events.get(), RDMA_CM_EVENT_CONNECT_REQUEST, kPatience)).identifier);
  must(lib::verbs::create_queue_pair(peer.get(), verbs.domain.get(), verbs.completions.get(), nullptr, 1));
  rdma_conn_param parameters =
      lib::verbs::connection_parameters(peer.get(), std::as_bytes(std::span(&verbs.region->rkey, 1)));
  must_succeed(rdma_accept(peer.get(), &parameters), "accept");
  must(lib::verbs::expect_event(events.get(), RDMA_CM_EVENT_ESTABLISHED, kPatience));
  must(lib::verbs::expect_event(events.get(), RDMA_CM_EVENT_DISCONNECTED, kPatience));
}

void unicast(std::span<std::byte> memory, size_t members, uint64_t writes) {
  struct Member {
    lib::verbs::Identifier identifier;
    uint32_t key = 0;
    uint64_t posted = 0;
  };
  const auto events = must(lib::verbs::create_event_channel());
  std::optional<Verbs> verbs;
  std::vector<Member> peers(members);
  for (size_t index = 0; index < members; ++index) {
    peers[index].identifier =
        must(lib::verbs::find_route(events.get(), "127.0.0.1", kFirstPort + index, kPatience));
    rdma_cm_id* identifier = peers[index].identifier.get();
    if (!verbs) verbs.emplace(identifier->verbs, memory);
    must(lib::verbs::create_queue_pair(identifier, verbs->domain.get(), verbs->completions.get(), nullptr,
                                       kWritesUnderWay));
    rdma_conn_param parameters = lib::verbs::connection_parameters(identifier);
    must_succeed(rdma_connect(identifier, &parameters), "connect");
    const auto answer = must(lib::verbs::expect_event(events.get(), RDMA_CM_EVENT_ESTABLISHED, kPatience));
    std::memcpy(&peers[index].key, answer.private_data.data(), sizeof(uint32_t));
  }
  const auto post = [&](size_t index) {
    if (peers[index].posted++ >= writes) return;
    ibv_sge source{reinterpret_cast<uintptr_t>(memory.data()), kWriteBytes, verbs->region->lkey};
    ibv_send_wr request{.wr_id = index,
                        .sg_list = &source,
                        .num_sge = 1,
                        .opcode = IBV_WR_RDMA_WRITE,
                        .send_flags = IBV_SEND_SIGNALED};
    request.wr.rdma = {source.addr, peers[index].key};  // A forked member has the memory at the same address.
    ibv_send_wr* refused = nullptr;
    must_succeed(ibv_post_send(peers[index].identifier->qp, &request, &refused), "post");
  };
  measure(writes, [&] {
    for (size_t count = 0; count < members * kWritesUnderWay; ++count) post(count % members);
    for (uint64_t count = 0; count < members * writes; ++count) post(verbs->next_completion().wr_id);
  });
  for (const Member& peer : peers) rdma_disconnect(peer.identifier.get());
}

int fan_out(bool by_multicast, size_t members, uint64_t writes) {
  std::vector<std::byte> memory(kWriteBytes);
  std::array<int, 2> ready{};
  must_succeed(pipe(ready.data()), "make a pipe");
  for (size_t index = 0; index < members; ++index) {
    if (fork() != 0) continue;
    if (by_multicast) {
      close(ready[1]);
      GroupReceiver(bench_group(), memory, kPatience).receive();
    } else {
      unicast_member(memory, kFirstPort + index, ready[1]);
    }
    return memory.back() == kFilling ? 0 : 1;
  }
  close(ready[1]);
  must_succeed(static_cast<int>(read(ready[0], memory.data(), 1)), "wait for the members");
  std::ranges::fill(memory, kFilling);
  (by_multicast ? multicast : unicast)(memory, members, writes);
  for (int status = 0; wait(&status) > 0;) {
    if (status != 0) throw std::runtime_error("a member did not get the bytes");
  }
  return 0;
}

}  // namespace

int main(int count, char** words) {
  try {
    if (count != 4) throw std::runtime_error("usage: fan_out multicast|unicast MEMBERS MEGABYTES");
    return fan_out(words[1] == std::string_view("multicast"), std::stoul(words[2]),
                   std::stoul(words[3]) * 1'000'000 / kWriteBytes);
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
