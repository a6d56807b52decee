// sleepers block|epoll: how long a rare RC SEND takes to wake its receiver, and at what cost, as JSON.

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <string_view>

#include "bench_device.hpp"
#include "wake_ups.hpp"

namespace verbena::bench {
namespace {

constexpr uint32_t kDepth = 1024;

struct SleepingEnd {
  /// `socket` leads to the other process.
  explicit SleepingEnd(int socket) {
    uint32_t peer = 0;
    const auto exchange = [&] {
      require(write(socket, &queue_pair->qp_num, sizeof peer) > 0 && read(socket, &peer, sizeof peer) > 0,
              "reach the other process");
    };
    exchange();
    device.connect(queue_pair.get(), peer);
    for (uint32_t i = 0; i < kDepth; ++i) post_receive();
    exchange();
  }

  void post_receive() {
    ibv_recv_wr request{.sg_list = &part, .num_sge = 1};
    ibv_recv_wr* refused = nullptr;
    require(ibv_post_recv(queue_pair.get(), &request, &refused) == 0, "post a receive");
  }

  bool take_completion() const {
    ibv_wc completion{};
    const int count = ibv_poll_cq(completions.get(), 1, &completion);
    require(count >= 0 && completion.status == IBV_WC_SUCCESS, "complete a message");
    return count == 1;
  }

  void send() {
    ibv_send_wr request{.sg_list = &part, .num_sge = 1, .opcode = IBV_WR_SEND};
    ibv_send_wr* refused = nullptr;
    require(ibv_post_send(queue_pair.get(), &request, &refused) == 0, "post a SEND");
  }

  /// Sleeps in `epoll` first, unless that is -1.
  void receive(int epoll) {
    while (!take_completion()) {
      epoll_event ready{};
      if (epoll >= 0) epoll_wait(epoll, &ready, 1, -1);
      ibv_cq* queue = nullptr;
      void* context = nullptr;
      require(ibv_get_cq_event(channel.get(), &queue, &context) == 0, "get an event");
      ibv_ack_cq_events(queue, 1);
      ibv_req_notify_cq(queue, 0);
    }
    post_receive();
  }

  Device device;
  ibv_sge part{reinterpret_cast<uintptr_t>(device.memory.bytes().data()), 8, device.memory.local_key()};
  lib::verbs::CompletionChannel channel{ibv_create_comp_channel(device.context.get())};
  lib::verbs::CompletionQueue completions{
      ibv_create_cq(device.context.get(), kDepth, nullptr, channel.get(), 0)};
  lib::verbs::QueuePair queue_pair = device.create_queue_pair(completions.get(), kDepth);
};

void sleep_for_messages(RareMessages& messages, int socket, bool in_epoll) {
  SleepingEnd end(socket);
  const int epoll = in_epoll ? epoll_create1(0) : -1;
  if (in_epoll) {
    epoll_event interest{.events = EPOLLIN};
    fcntl(end.channel->fd, F_SETFL, O_NONBLOCK);
    epoll_ctl(epoll, EPOLL_CTL_ADD, end.channel->fd, &interest);
  }
  ibv_req_notify_cq(end.completions.get(), 0);
  messages.receive([&] { end.receive(epoll); });
}

}  // namespace
}  // namespace verbena::bench

int main(int count, char** words) {
  using namespace verbena::bench;
  const std::string_view way = count == 2 ? words[1] : "";
  require(way == "block" || way == "epoll", "run without `block` or `epoll`");
  std::array<int, 2> sockets{};
  require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets.data()) == 0, "make a socket pair");
  RareMessages messages;
  const pid_t receiver = fork();
  if (receiver == 0) {
    sleep_for_messages(messages, sockets[1], way == "epoll");
    return 0;
  }
  SleepingEnd end(sockets[0]);
  messages.send([&] { end.send(); }, receiver);
}
