// libverbena's channels through their public interface, with both endpoints in this process.

#include <gtest/gtest.h>
#include <malloc.h>
#include <poll.h>

#include <future>
#include <map>
#include <thread>
#include <vector>
#include <verbena/channels.hpp>

#include "lib/verbs/cm.hpp"

namespace verbena {
namespace {

using namespace std::chrono_literals;

/// Only a failing test waits this long.
constexpr Timeout kPatience = 30s;
constexpr const char* kHost = "127.0.0.1";

std::string text_of(size_t label, size_t size) {
  std::string text = std::to_string(label) + " of " + std::to_string(size) + ";";
  while (text.size() < size) text += text;
  return text.substr(0, size);
}

std::string next_text(const Channel& channel) {
  return std::string(channel.receive(kPatience).value().text());
}

template <typename Action>
std::string failure_from(Action action) {
  try {
    action();
  } catch (const Exception& failure) {
    return failure.what();
  }
  return "no failure";
}

#define EXPECT_FAILURE(call, words) \
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, words, failure_from([&] { call; }))

struct Pair {
  explicit Pair(const EndpointOptions& server_options = {}, const EndpointOptions& client_options = {})
      : server(server_options),
        client(client_options),
        port(server.listen(0)),
        connection(client.connect(kHost, port)) {}

  /// The client's end, and the server's.
  std::pair<Channel, Channel> open(const ChannelOptions& options = {}) {
    const Channel near = connection.open_channel(options);
    return {near, server.accept(kPatience).value()};
  }

  Endpoint server;
  Endpoint client;
  uint16_t port;
  Connection connection;
};

/// A peer on plain verbs, which sends whatever frames it likes.
class RawPeer {
 public:
  explicit RawPeer(uint16_t port, Timeout patience = 2s)
      : events_(lib::verbs::create_event_channel().value()),
        identifier_(lib::verbs::find_route(events_.get(), kHost, port, kPatience).value()),
        domain_(ibv_alloc_pd(identifier_->verbs)),
        completions_(ibv_create_cq(identifier_->verbs, 64, nullptr, nullptr, 0)),
        memory_(lib::verbs::Memory::allocate(domain_.get(), 4096, IBV_ACCESS_LOCAL_WRITE).value()),
        receives_(lib::verbs::create_shared_receive_queue(domain_.get(), 32).value()) {
    for (int count = 0; count < 32; ++count) {
      EXPECT_TRUE(lib::verbs::post_receive(receives_.get(), 0, memory_.bytes(), memory_.local_key()));
    }
    lib::verbs::create_queue_pair(identifier_.get(), domain_.get(), completions_.get(), receives_.get(), 8,
                                  patience)
        .value();
    auto parameters =
        lib::verbs::connection_parameters(identifier_.get(), std::as_bytes(std::span("verbena channels")));
    rdma_connect(identifier_.get(), &parameters);
    lib::verbs::expect_event(events_.get(), RDMA_CM_EVENT_ESTABLISHED, kPatience).value();
    send({1, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0});   // Hello.
    send({1, 10, 0, 0, 0, 0, 0, 0, 0, 9, 1, 0, 0, 0, 1, 0, 0, 1});  // Limit, and Open of channel 1.
  }
  ~RawPeer() { identifier_.reset(); }

  uint8_t ack_timeout() const {
    ibv_qp_attr attributes{};
    ibv_qp_init_attr initial{};
    EXPECT_EQ(ibv_query_qp(identifier_->qp, &attributes, IBV_QP_TIMEOUT, &initial), 0);
    return attributes.timeout;
  }

  void send(std::vector<uint8_t> frame) {
    ibv_sge part{reinterpret_cast<uintptr_t>(frame.data()), static_cast<uint32_t>(frame.size())};
    ibv_send_wr request{.sg_list = &part, .num_sge = 1, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_INLINE};
    ibv_send_wr* refused = nullptr;
    EXPECT_EQ(ibv_post_send(identifier_->qp, &request, &refused), 0);
  }

 private:
  lib::verbs::EventChannel events_;
  lib::verbs::Identifier identifier_;
  lib::verbs::Domain domain_;
  lib::verbs::CompletionQueue completions_;
  lib::verbs::Memory memory_;
  lib::verbs::SharedReceiveQueue receives_;
};

TEST(Library, CarriesEverySizeBothWays) {
  Pair pair;
  const auto [near, far] = pair.open({.priority = 2, .weight = 5});
  EXPECT_EQ(far.options().weight, 5);
  for (const size_t size : {0, 1, 1025, 4096, 16384, 16385, 65537, 5 << 20}) {
    near.send(text_of(1, size));
    far.send(far.receive(kPatience).value().bytes());
    EXPECT_TRUE(next_text(near) == text_of(1, size)) << size;
  }
}

TEST(Library, SendsWritesAndReadsRegisteredMemory) {
  Pair pair;
  const Channel near = pair.connection.open_channel();
  const Channel far = pair.server.accept(kPatience).value();
  std::string local = text_of(1, 300'000) + std::string(300'000, ' ');
  std::string remote(300'010, '.');
  const Region region = pair.client.register_memory(std::as_writable_bytes(std::span(local)));
  const Region target =
      pair.server.register_memory(std::as_writable_bytes(std::span(remote)), RemoteAccess::kReadWrite);
  near.write(region, region.bytes().first(300'000), target.remote(), 10);
  EXPECT_TRUE(near.read(region, region.bytes().last(300'000), target.remote(), 10).wait(kPatience));
  EXPECT_TRUE(near.send(region, region.bytes().last(300'000)).wait(kPatience));
  EXPECT_TRUE(next_text(far) == text_of(1, 300'000));
  EXPECT_EQ(remote.substr(0, 14), "..........1 of");

  EXPECT_FAILURE(near.write(region, region.bytes(), target.remote()), "do not fit");
  EXPECT_FAILURE(far.read(target, target.bytes(), region.remote()), "without RemoteAccess::kRead");
  EXPECT_FAILURE(near.send(region, target.bytes()), "do not lie within");
  EXPECT_FAILURE(near.send(target, target.bytes()), "another endpoint");
}

TEST(Library, NamesWhatIsWrong) {
  EXPECT_FAILURE(Endpoint({.quota_bytes = 1}), "quota_bytes is 1");
  Pair pair({.max_message_bytes = 10, .max_channels = 1});
  EXPECT_FAILURE(pair.connection.open_channel({.priority = 8}), "priority");
  EXPECT_FAILURE(pair.open().first.send("eleven bytes"), "too large");
  EXPECT_FAILURE(pair.connection.open_channel(), "allows 1 open");
  EXPECT_FAILURE(pair.client.connect(kHost, pair.port ^ 1), "refused");
  EXPECT_FAILURE(Endpoint().listen(pair.port), "cannot listen");
}

TEST(Library, AQueuePairsTriesOutlastThePeerTimeout) {
  Endpoint server;
  const uint16_t port = server.listen(0);
  for (const Timeout patience : {2s, 10s, 60s}) {
    const Duration tries = 8 * Duration(int64_t{4096} << RawPeer(port, patience).ack_timeout());
    EXPECT_GE(tries, patience);
    EXPECT_LT(tries, 2 * patience);
  }
}

TEST(Library, SaysSoWhenItCannotStartItsThread) {
  const Endpoint starts_the_device;
  pthread_attr_t usual, impossible;
  ASSERT_EQ(pthread_getattr_default_np(&usual), 0);
  pthread_attr_init(&impossible);
  pthread_attr_setstacksize(&impossible, size_t{1} << 60);
  ASSERT_EQ(pthread_setattr_default_np(&impossible), 0);
  EXPECT_NO_THROW(EXPECT_FAILURE(Endpoint(), "cannot start a thread"));
  pthread_setattr_default_np(&usual);
}

TEST(Library, CloseDeliversWhatWasSent) {
  Pair pair;
  const Channel near = pair.connection.open_channel();
  const Channel far = pair.server.accept(kPatience).value();
  for (size_t index = 0; index < 20; ++index) near.send(text_of(index, 30'000));
  EXPECT_TRUE(pair.connection.close(kPatience));
  for (size_t index = 0; index < 20; ++index) EXPECT_TRUE(next_text(far) == text_of(index, 30'000));
  EXPECT_FALSE(far.receive(kPatience));
  EXPECT_TRUE(far.at_end());
  EXPECT_FAILURE(far.send("late"), "has closed");
}

TEST(Library, AChannelThatIsNeverReadStallsNoOther) {
  for (const bool credits : {false, true}) {
    Pair pair({.receive_window_bytes = 64 << 10, .credits = credits, .cache_bytes = 64 << 10},
              {.send_queue_bytes = 64 << 10});
    const auto [unread, unread_far] = pair.open();
    const auto [near, far] = pair.open();
    size_t taken = 0;
    while (unread.send(text_of(0, 8000), 20ms)) ASSERT_LT(++taken, 30);
    for (size_t index = 0; index < 100; ++index) {
      near.send(text_of(index, 20'000));
      ASSERT_TRUE(next_text(far) == text_of(index, 20'000));
    }
    EXPECT_LE(pair.server.statistics().unhandled_bytes, (64 << 10) + 8000);
    unread_far.close();
  }
}

TEST(Library, TheDescriptorDrivesAnEventLoop) {
  Pair pair;
  pollfd readable{pair.server.descriptor(), POLLIN, 0};
  const auto next_kind = [&] {
    EXPECT_EQ(poll(&readable, 1, kPatience / 1ms), 1);
    const Event::Kind kind = pair.server.next_event(0s).value().kind;
    EXPECT_FALSE(pair.server.next_event(0s));
    EXPECT_EQ(poll(&readable, 1, 0), 0);
    return kind;
  };
  const Channel channel = pair.connection.open_channel();
  EXPECT_EQ(next_kind(), Event::Kind::kOpened);
  channel.send("one");
  EXPECT_EQ(next_kind(), Event::Kind::kMessage);
  channel.close();
  EXPECT_EQ(next_kind(), Event::Kind::kClosed);
}

TEST(Library, AnAnswerLeavesAlthoughTheBacklogIsNeverTaken) {
  Pair pair;
  for (int round = 0; round < 20; ++round) {
    const auto [near, far] = pair.open();
    for (int count = 0; count < 200; ++count) near.send("question");
    for (int count = 0; count < 100; ++count)
      pair.server.next_event(kPatience).value().channel.send("answer");
    for (int count = 0; count < 100; ++count) ASSERT_EQ(next_text(near), "answer");
    far.close();
  }
}

TEST(Library, ABadPeerLosesItsOwnConnectionAlone) {
  Pair pair({.credits = true});
  const auto [near, far] = pair.open();
  const std::map<std::string, std::vector<uint8_t>> frames{
      {"unknown type 99", {1, 99}}, {"spent 65 bytes", {1, 2, 0, 0, 0, 1, 0, 0, 0, 1, 7}}};
  for (const auto& [cause, frame] : frames) {
    RawPeer peer(pair.port);
    const Channel channel = pair.server.accept(kPatience).value();
    peer.send(frame);
    EXPECT_FAILURE(channel.receive(kPatience), cause);
  }
  near.send("still here");
  EXPECT_EQ(next_text(far), "still here");
}

TEST(Library, ChannelsThatNobodyAcceptsDoNotPileUp) {
  Pair pair({.max_channels = 1000});
  for (int opened = 0; pair.connection.is_open() && opened < 10'000;) {
    failure_from([&] {
      pair.connection.open_channel().close();
      ++opened;
    });
    pair.client.next_event(0s);
  }
  EXPECT_FALSE(pair.connection.is_open());
}

TEST(Library, AnIdleChannelTakesAtMostAKibibyte) {
  constexpr size_t kChannels = 2000;
  Pair pair;
  std::vector<std::pair<Channel, Channel>> channels;
  channels.reserve(kChannels + 1);
  const auto open_and_use = [&] {
    const auto& [near, far] = channels.emplace_back(pair.open());
    near.send("x");
    far.receive(kPatience).value();
  };
  open_and_use();
  const size_t before = mallinfo2().uordblks;
  while (channels.size() <= kChannels) open_and_use();
  EXPECT_LE(mallinfo2().uordblks - before, 2 * kChannels * 1024);
  EXPECT_EQ(pair.server.statistics().queue_pairs, 1);
}

TEST(Threads, ALostPeerFailsEveryWaitingCall) {
  Endpoint server({.send_queue_bytes = 1});
  std::optional<RawPeer> peer(server.listen(0));
  const Channel channel = server.accept(kPatience).value();
  std::vector<std::byte> memory(60'000);
  const Region region = server.register_memory(memory);
  // The peer never says where to write this.
  const Transfer transfer = channel.send(region, memory);
  channel.send("waits behind it");
  std::vector<std::future<std::string>> calls;
  calls.push_back(std::async([&] { return failure_from([&] { channel.receive(); }); }));
  calls.push_back(std::async([&] { return failure_from([&] { channel.send("no room"); }); }));
  calls.push_back(std::async([&] { return failure_from([&] { transfer.wait(); }); }));
  std::this_thread::sleep_for(20ms);
  peer.reset();
  for (auto& call : calls)
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, "lost the connection to 127.0.0.1", call.get());
}

TEST(Threads, ClosingTheEndpointEndsEveryWaitingCall) {
  Pair pair;
  const Channel far = pair.open().second;
  auto accepted = std::async([&] { return pair.server.accept().has_value(); });
  auto received = std::async([&] { return far.receive().has_value(); });
  std::this_thread::sleep_for(20ms);
  EXPECT_TRUE(pair.server.close());
  EXPECT_FALSE(accepted.get());
  EXPECT_FALSE(received.get());
}

TEST(Threads, OpenSendReceiveAndCloseAtOnce) {
  for (const bool credits : {false, true}) {
    Pair pair({.credits = credits, .cache_bytes = 64 << 10});
    const auto echo = [](const Channel& channel) {
      while (const auto message = channel.receive()) channel.send(message->bytes());
    };
    const auto ask = [&](size_t thread) {
      const Channel channel = pair.connection.open_channel();
      for (size_t index = 0; index < 100; index += 4) {
        for (size_t at = index; at < index + 4; ++at) channel.send(text_of(thread, at * at * 3));
        for (size_t at = index; at < index + 4; ++at)
          ASSERT_TRUE(next_text(channel) == text_of(thread, at * at * 3));
      }
      channel.close();
    };
    std::vector<std::jthread> threads;
    for (size_t thread = 0; thread < 6; ++thread) threads.emplace_back(ask, thread);
    for (size_t thread = 0; thread < 6; ++thread)
      threads.emplace_back(echo, pair.server.accept(kPatience).value());
  }
}

TEST(Threads, AQuickTakerThatStaysAwayIsRelieved) {
  constexpr size_t kMessages = 3000;
  Pair pair;
  const Channel near = pair.open().first;
  std::atomic<size_t> count = 0;
  std::promise<void> all_taken;
  const std::shared_future<void> relieved = all_taken.get_future();
  std::vector<std::jthread> threads;
  for (size_t thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&] {
      while (pair.server.next_event(kPatience)) {
        const size_t number = ++count;
        if (number == kMessages) {
          all_taken.set_value();
          pair.server.close();
        } else if (number % 1000 == 500) {
          EXPECT_EQ(relieved.wait_for(kPatience), std::future_status::ready);
        }
      }
    });
  }
  for (size_t index = 0; index < kMessages; ++index) near.send("x");
}

TEST(Threads, ShareOneChannelAndTheEvents) {
  constexpr size_t kEach = 1000;
  Pair pair;
  const Channel near = pair.open().first;
  std::atomic<size_t> sum = 0;
  std::atomic<size_t> count = 0;
  {
    std::vector<std::jthread> threads;
    for (size_t thread = 0; thread < 3; ++thread) {
      threads.emplace_back([&, thread] {
        for (size_t index = 0; index < kEach; ++index) near.send(std::to_string(thread * kEach + index));
      });
      threads.emplace_back([&] {
        while (const auto event = pair.server.next_event(kPatience)) {
          sum += std::stoul(std::string(event->message.text()));
          if (++count == 3 * kEach) pair.server.close();
        }
      });
    }
  }
  EXPECT_EQ(sum, 3 * kEach * (3 * kEach - 1) / 2);
}

}  // namespace
}  // namespace verbena
