// Where the rules of --strict end: what is a misuse though it looks harmless, and the reverse. Run with
// --strict.
#include "fixtures.hpp"

namespace verbena::verbs_test {
namespace {

constexpr int kMisuseStatus = 66;
constexpr size_t kPageBytes = 4096;

/// The program, a function of a connected pair, runs in a process of its own.
template <typename Program>
void expect_end(int status, const char* report, Program program, const Shape& shape = {}) {
  const auto run = [&] {
    {
      const Device device;
      Pair pair(device, shape);
      program(pair);
    }
    _exit(0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(status), report);
}

template <typename Program>
void expect_misuse(const char* report, Program program, const Shape& shape = {}) {
  expect_end(kMisuseStatus, report, program, shape);
}

template <typename Program>
void expect_clean(Program program, const Shape& shape = {}) {
  expect_end(0, "^$", program, shape);
}

Request with_flags(Request request, unsigned flags) {
  request.send_flags = flags;
  return request;
}

void map_anew(const End& end) {
  must(mmap(end.memory.at(), kPageBytes, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1,
            0) == MAP_FAILED);
}

TEST(BufferChanged, AtAnySizeAndAfterItHasArrived) {
  for (const uint32_t length : {1, 60'000}) {
    expect_misuse("buffer-changed", [&](Pair& pair) {
      must(pair.client.post(with_flags(pair.request(IBV_WR_RDMA_WRITE, length), 0)));
      eventually([&] { return pair.arrived(length); });
      ++*pair.client.memory.at(length - 1);
      pair.client.run(pair.request(IBV_WR_RDMA_WRITE, 0));
    });
  }
}

TEST(BufferChanged, NotIfItIsInlineOrTheNicChangesItInOrder) {
  expect_clean([](Pair& pair) {
    must(pair.client.post(with_flags(pair.request(IBV_WR_RDMA_WRITE, 8), IBV_SEND_INLINE)));
    ++pair.client.memory.word();
    must(pair.client.post(with_flags(pair.request(IBV_WR_RDMA_WRITE, 8), 0)));
    must(pair.client.run({IBV_WR_RDMA_READ, {pair.client.part(8)}, pair.server.target(100)}));
  });
}

TEST(BufferChanged, NotByTheAnswerOrAfterIt) {
  for (const size_t answer_offset : {0, 100}) {
    expect_clean([&](Pair& pair) {
      must(pair.server.receive());
      must(pair.client.receive({pair.client.part(8, answer_offset)}));
      must(pair.client.post(with_flags(pair.request(IBV_WR_SEND, 8), 0)));
      must(pair.server.next().status);
      ++pair.server.memory.word();
      must(pair.server.run({IBV_WR_SEND, {pair.server.part(8)}}));
      must(pair.client.next().status);
      ++pair.client.memory.word();
      must(pair.client.run(pair.request(IBV_WR_RDMA_WRITE, 0)));
    });
  }
}

TEST(BufferReleased, ByUnmappingIt) {
  expect_misuse("buffer-released: munmap gives up 8 bytes", [](Pair& pair) {
    must(pair.client.post(pair.request(IBV_WR_RDMA_READ, 8)));
    munmap(pair.client.memory.at(), kPageBytes);
  });
}

TEST(BufferReleased, UnderAReceiveOnlyIfAMessageComes) {
  const auto deregister = [](Pair& pair) {
    must(pair.server.receive());
    pair.server.mr.reset();
  };
  expect_clean(deregister);
  expect_misuse("buffer-released: a message came.*That was given up here", [&](Pair& pair) {
    deregister(pair);
    must(pair.client.send(8));
    pair.server.next();
  });
}

TEST(BufferReleased, NotOnceTheQueuePairHasFailed) {
  expect_clean([](Pair& pair) {
    must(pair.client.receive());
    must(pair.client.send(8));
    must(pair.client.move_to(IBV_QPS_ERR));
    map_anew(pair.client);
    pair.client.mr.reset();
  });
}

TEST(StaleKey, UsedByAPeerOrForAReceive) {
  expect_misuse("stale-key: a peer's request uses 8 bytes", [](Pair& pair) {
    map_anew(pair.server);
    pair.client.run(pair.request(IBV_WR_RDMA_READ, 8));
  });
  expect_misuse("stale-key: the receive", [](Pair& pair) {
    map_anew(pair.server);
    pair.server.receive();
  });
}

TEST(SendQueueFull, InABatchWhoseCompletionsWait) {
  const auto post_two_batches = [](bool polls) {
    return [polls](Pair& pair) {
      ibv_qp_ex* batch = ibv_qp_to_qp_ex(pair.client.qp.get());
      for (int round = 0; round < 2; ++round) {
        ibv_wr_start(batch);
        for (const unsigned flags : {0U, 0U, unsigned{IBV_SEND_SIGNALED}}) {
          batch->wr_flags = flags;
          ibv_wr_rdma_write(batch, pair.server.mr->rkey, pair.server.memory.address());
          ibv_wr_set_sge(batch, pair.client.mr->lkey, pair.client.memory.address(), 8);
        }
        must(ibv_wr_complete(batch));
        if (polls) must(pair.client.next().status);
      }
    };
  };
  const Shape shape{.cap = {4, 1, 1, 1, 0}, .operations = IBV_QP_EX_WITH_RDMA_WRITE};
  expect_clean(post_two_batches(true), shape);
  expect_misuse("send-queue-full: .* no room for 3 more", post_two_batches(false), shape);
}

TEST(MissingFence, AnEarlierFenceServesButNotForInlineData) {
  const auto relay = [](unsigned flags) {
    return [flags](Pair& pair) {
      must(pair.client.post(with_flags(pair.request(IBV_WR_RDMA_READ, 8), 0)));
      must(pair.client.post(with_flags(pair.request(IBV_WR_RDMA_WRITE, 0), IBV_SEND_FENCE)));
      must(pair.client.run(with_flags(pair.request(IBV_WR_RDMA_WRITE, 8), IBV_SEND_SIGNALED | flags)));
    };
  };
  expect_clean(relay(0));
  expect_misuse("missing-fence: .*inline data", relay(IBV_SEND_INLINE | IBV_SEND_FENCE));
}

}  // namespace
}  // namespace verbena::verbs_test
