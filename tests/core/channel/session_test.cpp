#include <gtest/gtest.h>

#include "fault_run.hpp"
#include "link.hpp"
#include "support/seeds.hpp"

namespace verbena::channel::test {
namespace {

using namespace std::chrono_literals;

/// A server, and clients that each have a pool without a budget.
class Channels : public ::testing::Test {
 protected:
  Link& connect(const CreditSettings& credits = {}, const SessionSettings& settings = {}) {
    if (!pool) pool.emplace(credits);
    Link& link = links.emplace_back(settings, client_pool, *pool, now);
    link.settle();
    return link;
  }

  static void queue(Link& link, const Stream& stream, int count, size_t size) {
    for (int index = 0; index < count; ++index) link.client.send(stream.id, pattern(index, size));
  }

  /// Lets time pass, with every link settling.
  void pass(Duration time) {
    for (const Time end = now + time; now < end; now += 1ms) {
      pool->handle_timers(now);
      for (Link& link : links) link.settle();
    }
  }

  /// Handles `count` messages, one from each channel of `readable` in turn. Gives the bytes of each channel.
  std::map<ChannelId, double> serve(Link& link, int count, ChannelId readable = 0) {
    std::map<ChannelId, double> bytes;
    for (int rounds = 0; count > 0 && rounds < 20'000; ++rounds) {
      link.step();
      pool->handle_timers(now += 20us);
      bool found = false;
      for (auto& [id, stream] : link.server.streams) {
        if (stream.inbox.empty() || (readable != 0 && id != readable)) continue;
        peak = std::max(peak, link.server.unhandled_bytes());
        bytes[id] += link.server.handle(stream).size();
        found = true;
        --count;
      }
      if (!found) pool->note_empty_poll();
    }
    EXPECT_LE(count, 0) << "messages are stuck";
    return bytes;
  }

  Time now{};
  uint64_t peak = 0;
  CreditPool client_pool{{}};
  std::optional<CreditPool> pool;
  std::list<Link> links;
};

Bytes frame_of(std::initializer_list<Record> records) {
  Bytes buffer(kFrameHeadBytes);
  FrameWriter writer(buffer);
  for (const Record& record : records) {
    if (record.type == RecordType::kData) {
      writer.append_data(record.channel, record.fields[0], Bytes(record.fields[0]));
    } else {
      writer.append(record);
    }
  }
  buffer.resize(writer.bytes().size());
  return buffer;
}

TEST(Frame, HasTheDocumentedBytes) {
  const Bytes frame = frame_of({{RecordType::kOpen, 0x01020304, {5, 0x0307}}, {RecordType::kData, 3, {1}}});
  const std::vector<uint8_t> expected{1, 1, 1, 2, 3, 4, 5, 3, 7, 2, 0, 0, 0, 3, 0, 0, 0, 1, 0};
  EXPECT_TRUE(std::ranges::equal(frame, std::as_bytes(std::span(expected))));
}

TEST(Frame, RefusesEveryTruncation) {
  const Bytes frame = frame_of({{RecordType::kData, 3, {9}}});
  for (size_t size = 2; size < frame.size(); ++size) {
    EXPECT_FALSE(FrameReader::open(std::span(frame).first(size))->next()) << size;
  }
}

TEST_F(Channels, DeliverEverySizeWholeAndInOrder) {
  Link& link = connect();
  const ChannelId id = link.client.open().id;
  const std::vector<size_t> sizes{0, 1, 1024, 1025, 16384, 16385, 65536, 65537, 3, 1 << 20, 0};
  for (const size_t size : sizes) link.client.send(id, pattern(size, size));
  link.settle();
  ASSERT_EQ(link.server.streams[id].inbox.size(), sizes.size());
  for (const size_t size : sizes)
    EXPECT_TRUE(link.server.handle(link.server.streams[id]) == pattern(size, size));
  EXPECT_EQ(link.client.unfinished_submissions(), 0);
}

TEST_F(Channels, WriteAndReadInSegments) {
  Link& link = connect();
  const ChannelId id = link.client.open().id;
  Bytes source = pattern(1, 200'000), remote(200'000), copy(200'000);
  link.client.transfer(id, Submission::Kind::kWrite, source, remote.data());
  link.client.transfer(id, Submission::Kind::kRead, copy, remote.data());
  link.settle();
  EXPECT_TRUE(copy == source);
}

TEST_F(Channels, ShareBytesByWeightWhateverTheMessageSize) {
  Link& link = connect();
  const Stream& light = link.client.open({0, 1});
  const Stream& heavy = link.client.open({0, 3});
  queue(link, light, 100, 100'000);
  queue(link, heavy, 2000, 8000);
  auto bytes = serve(link, 1500);
  EXPECT_NEAR(bytes[heavy.id] / bytes[light.id], 3, 0.2);
}

TEST_F(Channels, LargeMessagesGetTheirShareThoughAnotherChannelBeganFirst) {
  const SessionSettings settings{.schedule = {64 << 10, 256 << 10}};
  for (const auto& [share, wanted] : {std::pair{Share{0, 1}, 0.5}, {Share{0, 3}, 0.75}, {Share{1, 1}, 1.0}}) {
    Link& link = connect({}, settings);
    const Stream& first = link.client.open();
    const Stream& second = link.client.open(share);
    queue(link, first, 1000, 20'000);
    serve(link, 100);
    queue(link, second, 1000, 20'000);
    serve(link, 100);
    EXPECT_NEAR(serve(link, 600)[second.id] / (600 * 20'000), wanted, 0.02);
  }
}

TEST_F(Channels, AnUrgentMessageWaitsOnlyForTheQuota) {
  const ScheduleSettings schedule{16 << 10, 64 << 10};
  Link& link = connect({}, {.schedule = schedule});
  const Stream& urgent = link.client.open({1, 1});
  for (int count = 0; count < 4; ++count) queue(link, link.client.open(), 2, 1 << 20);
  for (int count = 0; count < 20; ++count) link.step();
  queue(link, urgent, 1, 1024);
  uint32_t steps = 0;
  for (; link.server.streams[urgent.id].inbox.empty(); ++steps) ASSERT_TRUE(link.step());
  EXPECT_LE(steps, schedule.quota_bytes / schedule.segment_bytes + 1);
}

TEST_F(Channels, SmallMessagesShareFrames) {
  Link& link = connect();
  const uint64_t before = link.client.posts;
  queue(link, link.client.open(), 1000, 16);
  link.settle();
  EXPECT_LE(link.client.posts - before, 8);
}

TEST_F(Channels, AnUnreadChannelStallsNoOtherAndStaysBounded) {
  for (const uint64_t budget : {0, 64 << 10}) {
    links.clear();
    pool.reset();
    Link& link = connect({.window = 64 << 10, .budget = budget});
    const Stream& unread = link.client.open();
    queue(link, unread, 200, 4000);
    pass(2ms);
    const Stream& read = link.client.open();
    queue(link, read, 200, 4000);
    serve(link, 200, read.id);
    EXPECT_LE(link.server.unhandled_bytes(), 64 << 10);
    serve(link, 200, unread.id);
  }
}

TEST_F(Channels, CloseFollowsTheLastMessageAndFreesBothEnds) {
  Link& link = connect();
  Stream& stream = link.client.open();
  queue(link, stream, 3, 50'000);
  link.client.close(stream);
  serve(link, 3);
  link.settle();
  EXPECT_TRUE(link.server.streams[stream.id].closed_by_peer);
  EXPECT_EQ(link.client.session->channel_count() + link.server.session->channel_count(), 0);
  queue(link, stream, 1, 1);
  EXPECT_EQ(link.client.failed_submissions, 1);
}

TEST_F(Channels, HeartbeatsKeepAnIdlePeerAndSilenceLosesIt) {
  Link& link = connect({}, {.peer_timeout = 80ms});
  for (; now < Time(1s); now += 1ms) {
    ASSERT_TRUE(link.client.session->handle_timers(now));
    ASSERT_TRUE(link.server.session->handle_timers(now));
    link.settle();
  }
  while (link.server.session->handle_timers(now) && now < Time(2s)) now += 1ms;
  EXPECT_GE(now, Time(1060ms));
  EXPECT_LE(now, Time(1100ms));
}

TEST_F(Channels, AMalformedFrameEndsThatConnectionAlone) {
  Link& honest = connect({.window = 2000});
  const Record open{RecordType::kOpen, 1, {0, 1}};
  const std::vector<std::pair<Bytes, std::string>> cases{
      {{}, "an empty frame"},
      {{std::byte{9}}, "version 9"},
      {{std::byte{1}, std::byte{200}}, "unknown type 200"},
      {frame_of({{RecordType::kHello}}), "out of order"},
      {frame_of({{RecordType::kData, 7, {1}}}), "not open"},
      {frame_of({open, open}), "not its next"},
      {frame_of({{RecordType::kOpen, 1, {8, 1}}}), "priority 8"},
      {frame_of({{RecordType::kOpen, 1, {0, 0}}}), "weight 0"},
      {frame_of({open, {RecordType::kWritten, 1}}), "never offered"},
      {frame_of({open, {RecordType::kPlace, 1}}), "not asked for"},
      {frame_of({open, {RecordType::kOffer, 1, {UINT32_MAX}}}), "an offer of"},
      {frame_of({open, {RecordType::kDemand, 1, {0, 2001, 0}}}), "gave back"},
      {frame_of({open, {RecordType::kData, 1, {1500}}, {RecordType::kData, 1, {1500}}}), "spent"}};
  for (const auto& [frame, cause] : cases) {
    End& server = connect().server;
    server.receive(frame);
    EXPECT_NE(server.error.find(cause), std::string::npos) << cause << ": " << server.error;
  }
  EXPECT_EQ(pool->held(), 0);
  queue(honest, honest.client.open(), 10, 1000);
  serve(honest, 10);
}

using Credits = Channels;

TEST_F(Credits, MoreSendersThanCreditsShareTheBudgetEqually) {
  Link& link = connect({.budget = 32 << 10});
  for (int count = 0; count < 32; ++count) queue(link, link.client.open(), 30, 4000);
  const auto bytes = serve(link, 32 * 20);
  ASSERT_EQ(bytes.size(), 32);
  for (const auto& entry : bytes) EXPECT_NEAR(entry.second / 4000, 20, 4);
  EXPECT_LE(peak, 32 << 10);
}

TEST_F(Credits, AMessageLargerThanTheBudgetPassesAmongBusySenders) {
  Link& link = connect({.budget = 32 << 10});
  for (int count = 0; count < 3; ++count) queue(link, link.client.open(), 500, 1000);
  serve(link, 50);
  const Stream& large = link.client.open();
  queue(link, large, 1, 200'000);
  EXPECT_EQ(serve(link, 500)[large.id], 200'000);
}

TEST_F(Credits, AnIdleSenderGivesItsCreditBack) {
  Link& link = connect({.budget = 32 << 10});
  queue(link, link.client.open(), 1, 100);
  serve(link, 1);
  EXPECT_GT(pool->held(), 0);
  pass(30ms);
  EXPECT_EQ(pool->held(), 0);
  EXPECT_EQ(pool->active_senders(), 0);
}

TEST_F(Credits, ANewSenderDoesNotWaitForAnotherToGoIdle) {
  Link& link = connect({.budget = 32 << 10});
  queue(link, link.client.open(), 1, 100);
  serve(link, 1);
  const Time start = now;
  queue(link, link.client.open(), 1, 8000);
  serve(link, 1);
  EXPECT_LT(now - start, CreditSettings{}.idle_time / 10);
}

TEST_F(Credits, ASenderThatDiesHoldingThemStallsNobody) {
  Link& dead = connect({.budget = 32 << 10});
  queue(dead, dead.client.open(), 1, 100);
  serve(dead, 1);
  dead.client.stop("killed");
  Link& link = connect();
  queue(link, link.client.open(), 20, 8000);
  serve(link, 20);
}

TEST_F(Credits, ASenderThatTalksAndNeverSpendsStallsNobody) {
  End& miser = connect({.budget = 32 << 10}).server;
  miser.peer->stop("replaced by the frames below");
  miser.receive(frame_of({{RecordType::kOpen, 1, {0, 1}}, {RecordType::kDemand, 1, {0, 0, 32 << 10}}}));
  Link& link = connect();
  const Stream& stream = link.client.open();
  queue(link, stream, 1, 8000);
  for (int count = 0; count < 30; ++count) {
    miser.receive(frame_of({}));
    pass(50ms);
  }
  EXPECT_EQ(link.server.streams[stream.id].inbox.size(), 1);
}

TEST_F(Credits, GrantsAreBatched) {
  Link& link = connect({.budget = 256 << 10});
  queue(link, link.client.open(), 3000, 1000);
  serve(link, 3000);
  EXPECT_LT(link.server.posts, 3000 / 20);
}

TEST(SeededFaults, Channels) {
  support::for_each_seed(60, [](uint64_t seed) { EXPECT_EQ(run_with_faults(seed, Mode::kChannels), ""); });
}

TEST(SeededFaults, Credits) {
  support::for_each_seed(60, [](uint64_t seed) { EXPECT_EQ(run_with_faults(seed, Mode::kCredits), ""); });
}

TEST(PlantedBugs, AreCaughtByTheRightChecker) {
  for (const Mode mode : {Mode::kChannels, Mode::kCredits}) {
    for (const auto& [plant, checker] : {std::pair{Plant::kWrongByte, "delivery"},
                                         {Plant::kDuplicate, "delivery"},
                                         {Plant::kSwap, "delivery"},
                                         {Plant::kLoss, "delivery"},
                                         {Plant::kLeakedCredit, "progress"},
                                         {Plant::kLooseLimit, "limit"}}) {
      uint64_t seed = 1;
      while (seed < 40 && !run_with_faults(seed, mode, plant).starts_with(checker)) ++seed;
      EXPECT_LT(seed, 40) << "plant " << static_cast<int>(plant);
    }
  }
}

}  // namespace
}  // namespace verbena::channel::test
