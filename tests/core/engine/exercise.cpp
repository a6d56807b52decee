#include "exercise.hpp"

#include <algorithm>
#include <cstring>
#include <list>

#include "checker.hpp"

namespace verbena::engine {
namespace {

using namespace std::chrono_literals;

constexpr size_t kRequests = 60;
constexpr uint32_t kLongest = 3000;
// An endpoint's memory: a counter, a range that requests share, and then space that is used only once.
constexpr uint64_t kSharedStart = 8;
constexpr uint64_t kSharedEnd = kSharedStart + kLongest + 500;
constexpr size_t kMemory = kSharedEnd + kRequests * 3 * (kLongest + 8);

template <typename T>
T pick(Random& random, std::initializer_list<T> choices) {
  return choices.begin()[random.below(choices.size())];
}

struct Side {
  explicit Side(support::Node& node, bool shares_receives)
      : shared(shares_receives ? &shared_queue : nullptr), end(node, kMemory, {.shared_receives = shared}) {}

  uint64_t allocate(uint32_t length) { return std::exchange(used, used + length); }

  ReceiveQueue shared_queue{Domain{}, 512, 3};
  ReceiveQueue* shared;
  Endpoint end;
  uint64_t used = kSharedEnd;
};

/// The program of one direction. It keeps a model of the responder's shared range.
class Program {
 public:
  Program(Side& requester, Side& responder, Random& random)
      : checker(requester.end, responder.end),
        requester_(requester),
        responder_(responder),
        random_(random),
        depth_(pick(random, {1U, 4U, 16U, 64U})) {}

  Checker checker;

  void run(Time now) {
    while (checker.posted() < kRequests && checker.posted() - checker.completed() < depth_) post(now);
    // Late receives draw RNR NAKs.
    while (!owed_receives_.empty() && random_.chance(0.7)) post_receive(now);
  }
  bool done() const { return checker.posted() == kRequests && checker.settled(); }
  bool owes_receive() const { return !owed_receives_.empty(); }
  bool matches_model() const { return std::memcmp(model_, responder_.end.memory.data(), kSharedEnd) == 0; }

 private:
  std::vector<Segment> split(const Endpoint& end, uint64_t address, uint32_t length) {
    std::vector<Segment> segments;
    for (uint64_t cuts = random_.below(3); cuts > 0; --cuts) {
      const auto part = static_cast<uint32_t>(random_.below(length + 1));
      segments.push_back(end.segment(std::exchange(address, address + part), part));
      length -= part;
    }
    segments.push_back(end.segment(address, length));
    return segments;
  }

  void post_receive(Time now) {
    const uint32_t length = owed_receives_.front() + random_.below(8);
    owed_receives_.pop_front();
    const uint64_t address = responder_.allocate(length);
    const auto segments = split(responder_.end, address, length);
    const ReceiveRequest request{address, segments};
    Endpoint& end = responder_.end;
    must(responder_.shared != nullptr ? responder_.shared->post(request)
                                      : end.nic.post_receive(*end.queue_pair, request, now));
  }

  Operation choose_transfer(Verb verb) {
    const auto length = static_cast<uint32_t>(random_.below(pick(random_, {2U, 64U, kLongest, kLongest})));
    Operation operation{
        .verb = verb, .local = requester_.allocate(length), .bytes = std::vector<std::byte>(length)};
    operation.overlaps = verb == Verb::kRead || (verb == Verb::kWrite && random_.chance(0.5));
    if (operation.overlaps) {
      operation.remote = kSharedStart + random_.below(kSharedEnd - kSharedStart - length);
    } else if (verb <= Verb::kWriteImmediate) {
      operation.remote = responder_.allocate(length);
    }
    if (verb == Verb::kRead) {
      std::copy_n(&model_[operation.remote], length, operation.bytes.begin());
      return operation;
    }
    uint64_t value = random_.next();
    for (std::byte& byte : operation.bytes) byte = std::byte(1 + (value = value * 5 + 1) % 251);
    std::copy_n(operation.bytes.begin(), length, &requester_.end.memory[operation.local]);
    if (operation.overlaps) std::copy_n(operation.bytes.begin(), length, &model_[operation.remote]);
    if (operation.takes_receive()) owed_receives_.push_back(verb == Verb::kWriteImmediate ? 0 : length);
    return operation;
  }

  Operation choose_atomic(SendRequest& request) {
    Operation operation{.verb = request.verb, .overlaps = true};
    uint64_t counter = 0;
    std::memcpy(&counter, model_, sizeof counter);
    if (request.verb != Verb::kAtomicWrite) {
      operation.local = requester_.allocate(sizeof counter);
      operation.bytes.assign(model_, model_ + sizeof counter);
    }
    request.operand = random_.next();
    request.compare = counter + random_.below(2);
    if (request.verb == Verb::kFetchAdd) {
      counter += request.operand;
    } else if (request.verb == Verb::kAtomicWrite || request.compare == counter) {
      counter = request.operand;
    }
    std::memcpy(model_, &counter, sizeof counter);
    return operation;
  }

  void post(Time now) {
    using enum Verb;
    const size_t index = checker.posted();
    SendRequest request{
        .id = index, .immediate = static_cast<uint32_t>(index), .remote_key = responder_.end.key};
    request.verb = pick(random_, {kWrite, kWrite, kWrite, kWriteImmediate, kSend, kSend, kSendImmediate,
                                  kRead, kRead, kCompareSwap, kFetchAdd, kAtomicWrite});
    Operation operation = request.verb > kRead ? choose_atomic(request) : choose_transfer(request.verb);
    operation.signalled = index + 1 == kRequests || (index + 1) % depth_ == 0 || random_.chance(0.6);
    if (operation.signalled) request.flags |= kSignalled;
    if (request.verb < kRead && operation.bytes.size() <= 600 && random_.chance(0.3))
      request.flags |= kInline;
    // A READ may see a later WRITE, unless that is fenced.
    if (request.verb == kWrite && operation.overlaps && std::exchange(reading_, false))
      request.flags |= kFence;
    reading_ |= request.verb == kRead;
    const uint64_t base =
        (request.flags & kInline) != 0 ? reinterpret_cast<uintptr_t>(requester_.end.memory.data()) : 0;
    const auto segments = split(requester_.end, base + operation.local, operation.bytes.size());
    request.segments = segments;
    request.remote_address = operation.remote;
    checker.note_posted(std::move(operation));
    must(requester_.end.nic.post_send(*requester_.end.queue_pair, request, now));
  }

  Side& requester_;
  Side& responder_;
  Random& random_;
  uint32_t depth_;
  bool reading_ = false;
  std::deque<uint32_t> owed_receives_;
  std::byte model_[kSharedEnd] = {};
};

NicConfig choose_config(Random& random, const ExerciseSetup& setup, bool is_server) {
  NicConfig config{.ack_interval = pick(random, {1U, 1U, 4U, 64U}),
                   .coalesce_acks = random.chance(0.5),
                   .arbitration = pick(random, {Arbitration::kEachBurst, Arbitration::kEachMessage}),
                   .recovery = {.mode = setup.recovery,
                                .pool_bits = pick(random, {8U, 32U, 1024U}),
                                .hold_bytes = pick<uint64_t>(random, {4000, 1 << 20}),
                                .min_probe_delay = pick<Duration>(random, {1us, 50us})},
                   .recent_packets = pick(random, {16U, 64U, 1024U})};
  config.recovery.max_probe_delay = pick<Duration>(random, {0us, 200us});
  config.recovery.irn.window_bytes = pick<uint64_t>(random, {0, 1, 20'000});
  config.adaptive_timeout = random.chance(0.5);
  config.cnp_interval = pick<Duration>(random, {0us, 50us});
  if (setup.stateless && (is_server || random.chance(0.2))) config.stateless = StatelessMode::kOn;
  return config;
}

class Run {
 public:
  Run(uint64_t seed, const ExerciseSetup& setup) : random_(seed), network_(seed) {
    for (int i = 0; i < 2; ++i) {
      nodes_[i] = &network_.add_node(choose_config(random_, setup, i == 1));
      nodes_[i]->next_route.reordering = pick<Duration>(random_, {0us, 0us, 40us});
      if (!setup.control.empty()) {
        nodes_[i]->control.emplace().algorithm = setup.control;
        nodes_[i]->context.host_jitter = pick<Duration>(random_, {0us, 100us});
      }
      if (random_.chance(0.5))
        nodes_[i]->nic.configure_tx_queue({}, {pick<uint64_t>(random_, {1, 6000, 50000}), 40,
                                               pick(random_, {1U, 4U, 32U}), random_.chance(0.5)});
    }
    network_.max_burst = pick(random_, {1U, 8U});
    network_.filter = setup.bug;
    if (!setup.bug) {
      network_.faults = {pick(random_, {0.0, 0.01, 0.05, 0.2}), pick(random_, {0.0, 0.02, 0.2}),
                         pick(random_, {0.0, 0.02, 0.2}),       pick<Duration>(random_, {3us, 30us, 600us}),
                         pick(random_, {0.0, 0.0, 0.1}),        pick(random_, {0.0, 0.1})};
    }
    for (uint64_t count = 1 + random_.below(3); count > 0; --count) add_connection();
  }

  void run() {
    if (!run_until(network_.now() + 20ms)) {
      network_.faults = {};
      if (!run_until(network_.now() + 2s)) throw Violation("no progress after the network healed");
    }
    network_.run_for(10ms);
    for (Program& program : programs_) {
      program.checker.check();
      program.checker.check_given_back();
      if (!program.matches_model()) throw Violation("memory differs from what the requests leave in order");
    }
    for (const support::Node* node : nodes_) {
      if (node->nic.counters().pool_blocks_in_use != 0) throw Violation("a block is not back in the pool");
    }
  }

  const Counters& counters(int node) const { return nodes_[node]->nic.counters(); }

 private:
  void add_connection() {
    Side& a = sides_.emplace_back(*nodes_[0], random_.chance(0.3));
    Side& b = sides_.emplace_back(*nodes_[1], random_.chance(0.3));
    // Time-outs of 4 ms cannot use up seven retries within the faulty phase.
    Attributes attributes{.timeout = 10,
                          .min_rnr_timer = 2,
                          .initiator_depth = pick<uint8_t>(random_, {1, 4, 16}),
                          .responder_resources = 16,
                          .access = kAllRights & ~kWindowBind,
                          .mtu = pick(random_, {256U, 1000U, 4096U}),
                          .receive_psn = Psn(-random_.below(200)),
                          .send_psn = Psn(-random_.below(200))};
    a.end.connect(b.end, attributes, network_.now());
    network_.run_for(pick<Duration>(random_, {0us, 15us}));
    std::swap(attributes.send_psn, attributes.receive_psn);
    b.end.connect(a.end, attributes, network_.now());
    programs_.emplace_back(a, b, random_);
    programs_.emplace_back(b, a, random_);
  }

  bool run_until(Time limit) {
    for (;;) {
      bool done = true;
      bool owes = false;
      for (Program& program : programs_) {
        program.checker.check();
        program.run(network_.now());
        done &= program.done();
        owes |= program.owes_receive();
      }
      if (done) return true;
      if (!network_.step(limit) && !owes) return false;
    }
  }

  Random random_;
  std::list<Side> sides_;
  support::Network network_;
  support::Node* nodes_[2] = {};
  std::list<Program> programs_;
};

}  // namespace

ExerciseResult exercise(uint64_t seed, const ExerciseSetup& setup) {
  Run run(seed, setup);
  ExerciseResult result;
  try {
    run.run();
  } catch (const Violation& violation) {
    result.violation = violation.what();
  }
  for (int node = 0; node < 2; ++node) result.counters[node] = run.counters(node);
  return result;
}

}  // namespace verbena::engine
