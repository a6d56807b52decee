// Completion queues and channels.
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <ctime>
#include <thread>

#include "fixtures.hpp"

namespace verbena::verbs_test {
namespace {

/// Leaves `count` completions in the server's queue, with the ids from 0.
void pile_up(const Pair& pair, int count) {
  for (int id = 0; id < count; ++id) {
    must(pair.server.receive(id));
    Request request = pair.request(IBV_WR_SEND_WITH_IMM, id + 1);
    request.imm_data = htobe32(id);
    must(pair.client.run(request) == IBV_WC_SUCCESS ? 0 : EIO, "a SEND");
  }
  // A device may acknowledge a message before it writes the completion, but not answer a later one.
  must(pair.client.run(pair.request(IBV_WR_RDMA_READ, 0)) == IBV_WC_SUCCESS ? 0 : EIO, "a READ");
}

class CompletionQueues : public WithDevice {
 protected:
  ibv_cq_ex* make_extended(uint64_t fields) {
    ibv_cq_init_attr_ex wanted{.cqe = 31, .wc_flags = fields};
    ibv_cq_ex* made = ibv_create_cq_ex(context, &wanted);
    extended = own(ibv_cq_ex_to_cq(made));
    return made;
  }

  Owned<ibv_cq> extended;
  ibv_poll_cq_attr plain{};
};

TEST_F(CompletionQueues, NeedASizeAndAVectorInRange) {
  for (const int size : {0, -1})
    EXPECT_EQ(refusal(ibv_create_cq(context, size, nullptr, nullptr, 0)), EINVAL);
  EXPECT_EQ(refusal(ibv_create_cq(context, 1, nullptr, nullptr, context->num_comp_vectors)), EINVAL);
  EXPECT_EQ(refusal(ibv_create_cq(context, 1, nullptr, nullptr, context->num_comp_vectors - 1)), 0);
}

TEST_F(CompletionQueues, GiveNoMoreThanIsAskedFor) {
  const Pair pair(device);
  pile_up(pair, 5);
  ibv_wc found[8];
  EXPECT_EQ(ibv_poll_cq(pair.server.cq, 0, found), 0);
  EXPECT_EQ(ibv_poll_cq(pair.server.cq, 2, found), 2);
  EXPECT_EQ(ibv_poll_cq(pair.server.cq, 8, found), 3);
  EXPECT_EQ(found[2].wr_id, 4U);
}

TEST_F(CompletionQueues, PollExtendedWhenEmptyAndWhenFull) {
  ibv_cq_ex* cq = make_extended(IBV_WC_STANDARD_FLAGS);
  const Pair pair(device, {}, {.cq = extended.get()}, {});
  EXPECT_EQ(ibv_start_poll(cq, &plain), ENOENT);
  pile_up(pair, cq->cqe);
  int code = ibv_start_poll(cq, &plain);
  ASSERT_EQ(code, 0);
  uint32_t seen = 0;
  for (; code == 0; code = ibv_next_poll(cq), ++seen) {
    EXPECT_EQ(std::tuple(cq->wr_id, cq->status, ibv_wc_read_opcode(cq), ibv_wc_read_byte_len(cq)),
              std::tuple(seen, IBV_WC_SUCCESS, IBV_WC_RECV, seen + 1));
    EXPECT_EQ(ibv_wc_read_qp_num(cq), pair.server.qp->qp_num);
    EXPECT_EQ(ibv_wc_read_wc_flags(cq) & IBV_WC_WITH_IMM, IBV_WC_WITH_IMM);
    EXPECT_EQ(ibv_wc_read_imm_data(cq), htobe32(seen));
    EXPECT_EQ(pair.server.receive(), 0);
  }
  ibv_end_poll(cq);
  EXPECT_EQ(code, ENOENT);
  EXPECT_EQ(seen, static_cast<uint32_t>(cq->cqe));
  EXPECT_EQ(ibv_start_poll(cq, &plain), ENOENT);
}

TEST_F(CompletionQueues, StampCompletionsWithBothClocks) {
  if (device.attributes().completion_timestamp_mask == 0) GTEST_SKIP();
  const auto nanoseconds = [](const timespec& time) -> uint64_t {
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
  };
  const auto device_clock = [&] {
    ibv_values_ex values{IBV_VALUES_MASK_RAW_CLOCK};
    must(ibv_query_rt_values_ex(context, &values));
    return nanoseconds(values.raw_clock);
  };
  ibv_cq_ex* cq =
      make_extended(IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK);
  const Pair pair(device, {}, {.cq = extended.get()}, {});
  const uint64_t before = device_clock();
  pile_up(pair, 1);
  const uint64_t after = device_clock();
  ASSERT_EQ(ibv_start_poll(cq, &plain), 0);
  EXPECT_GE(ibv_wc_read_completion_ts(cq), before);
  EXPECT_LE(ibv_wc_read_completion_ts(cq), after);
  EXPECT_NEAR(ibv_wc_read_completion_wallclock_ns(cq) / 1e9, std::time(nullptr), 60);
  ibv_end_poll(cq);
}

TEST_F(CompletionQueues, HaveTimestampsThatNeverGoBackwards) {
  if (device.attributes().completion_timestamp_mask == 0) GTEST_SKIP();
  ibv_cq_ex* cq =
      make_extended(IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK);
  const Pair pair(device, {.cq = extended.get()});
  std::array<uint64_t, 2> latest{};
  for (int round = 0; round < 100; ++round) {
    std::vector<Request> writes(20, pair.request(IBV_WR_RDMA_WRITE, 8));
    must(pair.client.post_list(writes));
    for (size_t polled = 0; polled < writes.size();) {
      if (ibv_start_poll(cq, &plain) != 0) continue;
      const std::array<uint64_t, 2> stamps = {ibv_wc_read_completion_ts(cq),
                                              ibv_wc_read_completion_wallclock_ns(cq)};
      ibv_end_poll(cq);
      ASSERT_GE(stamps[0], latest[0]);
      ASSERT_GE(stamps[1], latest[1]);
      latest = stamps;
      ++polled;
    }
  }
}

TEST_F(CompletionQueues, ResizeAndKeepWhatTheyHold) {
  const Pair pair(device, {}, {.completions = 7}, {});
  ibv_cq* cq = pair.server.cq;
  pile_up(pair, 6);
  EXPECT_EQ(ibv_resize_cq(cq, 2), EINVAL);
  EXPECT_EQ(ibv_resize_cq(cq, device.attributes().orig_attr.max_cqe + 1), EINVAL);
  ASSERT_EQ(ibv_resize_cq(cq, 50), 0);
  EXPECT_GE(cq->cqe, 50);
  pile_up(pair, 44);
  for (uint64_t index = 0; index < 50; ++index)
    ASSERT_EQ(pair.server.next().wr_id, index < 6 ? index : index - 6);
  EXPECT_TRUE(device.has_no_event());
}

TEST_F(CompletionQueues, ReportAnOverrunAndFailTheQueuePair) {
  const Pair pair(device, {.completions = 3}, {}, {});
  for (int count = 0; count <= pair.client.cq->cqe; ++count)
    must(pair.client.post(pair.request(IBV_WR_RDMA_WRITE, 8)));
  const ibv_async_event event = device.event();
  EXPECT_EQ(std::tuple(event.event_type, event.element.cq), std::tuple(IBV_EVENT_CQ_ERR, pair.client.cq));
  EXPECT_EQ(device.event().event_type, IBV_EVENT_QP_FATAL);
  EXPECT_EQ(pair.client.query().qp_state, IBV_QPS_ERR);
}

class Channels : public WithDevice {
 protected:
  void take_event() const {
    ASSERT_TRUE(is_readable(channel->fd, 20'000));
    ibv_cq* cq = nullptr;
    void* cq_context = nullptr;
    ASSERT_EQ(ibv_get_cq_event(channel.get(), &cq, &cq_context), 0);
    EXPECT_EQ(std::tuple(cq, cq_context), std::tuple(pair.server.cq, &pair.server));
    ibv_ack_cq_events(cq, 1);
  }
  int wait_for_event() const {
    ibv_cq* cq = nullptr;
    void* cq_context = nullptr;
    return ibv_get_cq_event(channel.get(), &cq, &cq_context) == 0 ? 0 : errno;
  }
  bool has_event() const { return is_readable(channel->fd, 10); }
  void arm(bool solicited_only = false) const { must(ibv_req_notify_cq(pair.server.cq, solicited_only)); }

  const Owned<ibv_comp_channel> channel = own(ibv_create_comp_channel(context));
  Pair pair{device, {}, {.channel = channel.get()}, {}};
};

TEST_F(Channels, GiveOneEventForEachRequestAndOnlyForNewCompletions) {
  pile_up(pair, 1);
  arm();
  EXPECT_FALSE(has_event());
  pile_up(pair, 3);
  take_event();
  EXPECT_FALSE(has_event());
}

TEST_F(Channels, WakeAProgramThatCallsNothingElse) {
  for (int round = 0; round < 50; ++round) {
    arm();
    must(pair.server.receive());
    must(pair.client.send(5000));
    ASSERT_NO_FATAL_FAILURE(take_event());
    ibv_wc completion{};
    ASSERT_EQ(ibv_poll_cq(pair.server.cq, 1, &completion), 1);
    pair.client.next();
  }
}

TEST_F(Channels, WaitForSolicitedMessagesIfAsked) {
  arm(true);
  pile_up(pair, 1);
  EXPECT_FALSE(has_event());
  Request solicited = pair.request(IBV_WR_SEND, 8);
  solicited.send_flags |= IBV_SEND_SOLICITED;
  must(pair.server.receive());
  must(pair.client.post(solicited));
  take_event();
}

TEST_F(Channels, TakeAFailedCompletionForASolicitedOne) {
  must(pair.server.receive());
  arm(true);
  must(pair.server.move_to(IBV_QPS_ERR));
  take_event();
}

TEST_F(Channels, AndTheEventDescriptorMayBeNonBlocking) {
  for (const int descriptor : {channel->fd, context->async_fd}) must(fcntl(descriptor, F_SETFL, O_NONBLOCK));
  EXPECT_EQ(wait_for_event(), EAGAIN);
  ibv_async_event event{};
  EXPECT_EQ(ibv_get_async_event(context, &event) == -1 ? errno : 0, EAGAIN);
}

TEST_F(Channels, DropTheUnreadEventsOfADestroyedQueue) {
  arm();
  pile_up(pair, 1);
  pair.server.qp.reset();
  pair.server.own_cq.reset();
  EXPECT_FALSE(has_event());
}

TEST_F(Channels, MakeDestroyingWaitForAcknowledgements) {
  arm();
  pile_up(pair, 1);
  ASSERT_EQ(wait_for_event(), 0);
  pair.server.qp.reset();
  std::atomic<bool> destroyed = false;
  const std::jthread destroyer([&] { destroyed = ibv_destroy_cq(pair.server.own_cq.release()) == 0; });
  usleep(20'000);
  ASSERT_FALSE(destroyed);
  ibv_ack_cq_events(pair.server.cq, 1);
  EXPECT_TRUE(eventually([&] { return destroyed.load(); }));
}

TEST_F(Channels, LetASignalInterruptAWait) {
  struct sigaction action {
  }, previous{};
  action.sa_handler = [](int) {};
  sigaction(SIGUSR1, &action, &previous);
  std::atomic<int> code = -1;
  std::thread waiter([&] { code = wait_for_event(); });
  EXPECT_TRUE(eventually([&] {
    pthread_kill(waiter.native_handle(), SIGUSR1);
    return code != -1;
  }));
  waiter.join();
  sigaction(SIGUSR1, &previous, nullptr);
  EXPECT_EQ(code, EINTR);
}

// The sanitizer takes a cancelled thread's abandoned frames for live ones.
#ifndef __SANITIZE_ADDRESS__
TEST_F(Channels, LetAWaitingThreadBeCancelled) {
  std::function<void()> wait = [&] { wait_for_event(); };
  const auto call = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  pthread_t waiter{};
  must(pthread_create(&waiter, nullptr, call, &wait));
  must(pthread_cancel(waiter));
  void* result = nullptr;
  must(pthread_join(waiter, &result));
  EXPECT_EQ(result, PTHREAD_CANCELED);
  EXPECT_TRUE(pair.works());
}
#endif

}  // namespace
}  // namespace verbena::verbs_test
