// Channel frames: a session at work, whose peer sends any records and any bytes.
#include <deque>
#include <map>
#include <set>

#include "core/channel/session.hpp"
#include "input.hpp"

namespace verbena::fuzz {
namespace {

using namespace channel;

constexpr uint32_t kLargestMessage = 1 << 17;

std::array<std::byte, kFrameMemoryBytes> frame_memory;
std::array<std::byte, kLargestMessage> message_memory;

/// The queue pair and the application of the session under test. It counts what the session owes it.
class Application final : Driver {
 public:
  explicit Application(Input& input)
      : input_(input),
        pool_({.window = 1 << 16, .budget = input.flag() ? 1u << 16 : 0}),
        session_({.max_message_bytes = kLargestMessage, .max_channels = 4},
                 input.flag() ? Side::kConnecting : Side::kAccepting, pool_, *this, frame_memory, now_) {}

  /// False once the session has ended.
  bool step() {
    if (input_.flag()) {
      if (!receive_frame()) return false;
    } else {
      act();
    }
    pool_.handle_timers(now_);
    session_.transmit();
    return session_.handle_timers(now_) && !session_.ended();
  }

  void finish() {
    session_.abort();
    require(unfinished_.empty() && rendezvous_buffers_ == 0,
            "every submission and rendezvous buffer comes back");
    require(pool_.held() == 0, "all credit returns to the pool");
  }

 private:
  uint64_t field() { return input_.below(uint64_t{1} << (8 << input_.below(3))); }

  bool receive_frame() {
    std::vector<std::byte> frame(512);
    FrameWriter writer(frame);
    const Record record{RecordType(input_.below(static_cast<int>(RecordType::kGoodbye) + 1)),
                        static_cast<ChannelId>(input_.below(8)),
                        {field(), field(), field()}};
    const bool has_payload = record.type == RecordType::kData && record.fields[0] < 256;
    has_payload ? writer.append_data(record.channel, record.fields[0],
                                     std::span(message_memory).first(record.fields[0]))
                : writer.append(record);
    frame.resize(writer.bytes().size());
    if (input_.flag()) {
      const auto more = input_.take(input_.below(256));
      frame.insert(frame.end(), more.begin(), more.end());
      input_.patch(frame);
    }
    frame.shrink_to_fit();  // So that reading past its end is caught.
    return session_.handle_frame(frame).has_value();
  }

  void act() {
    switch (input_.below(8)) {
      case 0: return open();
      case 1: return send();
      case 2:
        for (const auto& [channel, bytes] : std::exchange(delivered_, {})) session_.handled(channel, bytes);
        return;
      case 3:
        for (; posts_ > 0; --posts_) session_.handle_completion(now_);
        return;
      case 4: now_ += Duration(int64_t{1} << input_.below(33)); return;
      case 5: return pool_.note_empty_poll();
      case 6: return owners_.empty() ? void() : session_.close(input_.one_of(owners_));
      default: return session_.say_goodbye();
    }
  }

  void open() {
    if (!session_.greeted()) return;
    ChannelId& owner = owners_.emplace_back();
    const auto opened = session_.open({}, &owner);
    opened ? void(owner = *opened) : owners_.pop_back();
  }

  void send() {
    const auto size = static_cast<uint32_t>(input_.below(kLargestMessage));
    if (owners_.empty() || size > session_.peer_max_message_bytes()) return;
    if (size % 2 == 0 && session_.try_send(input_.one_of(owners_), std::span(message_memory).first(size)))
      return;
    Submission& submission =
        submissions_.emplace_back(Submission{.data = message_memory.data(), .size = size});
    unfinished_.insert(&submission);
    session_.send(input_.one_of(owners_), submission);
  }

  void post(const Post& /*post*/) override {
    require(++posts_ <= kMaxPosts, "the send queue never overflows");
  }
  void request_transmit() override {}
  void finish(Submission& submission, bool /*sent*/) override {
    require(unfinished_.erase(&submission) == 1, "a submission finishes once");
  }
  void* handle_open(ChannelId channel, Share /*share*/) override { return &owners_.emplace_back(channel); }
  void handle_close(void* /*owner*/) override {}
  void deliver(void* owner, std::span<const std::byte> payload) override {
    const std::vector<std::byte> copy(payload.begin(), payload.end());
    delivered_.emplace(*static_cast<ChannelId*>(owner), copy.size());
  }
  Result<RendezvousBuffer> allocate_rendezvous(uint32_t size) override {
    require(size <= kLargestMessage, "a peer cannot ask for more memory than the largest message");
    ++rendezvous_buffers_;
    return RendezvousBuffer{.size = size};
  }
  void deliver(void* owner, const RendezvousBuffer& target) override {
    delivered_.emplace(*static_cast<ChannelId*>(owner), target.size);
    release(target);
  }
  void release(const RendezvousBuffer& /*target*/) override {
    require(rendezvous_buffers_-- > 0, "a rendezvous buffer comes back once");
  }
  bool has_untaken(void* owner) override { return delivered_.contains(*static_cast<ChannelId*>(owner)); }

  Input& input_;
  Time now_{};
  std::deque<ChannelId> owners_;
  std::deque<Submission> submissions_;
  std::set<const Submission*> unfinished_;
  std::multimap<ChannelId, uint32_t> delivered_;
  uint32_t rendezvous_buffers_ = 0;
  uint32_t posts_ = 0;
  CreditPool pool_;
  Session session_;
};

}  // namespace

void run(Input& input) {
  Application application(input);
  while (!input.empty() && application.step()) {
  }
  application.finish();
}

}  // namespace verbena::fuzz
