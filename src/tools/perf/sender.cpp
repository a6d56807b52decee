#include <malloc.h>

#include <atomic>
#include <future>
#include <mutex>
#include <thread>

#include "core/base/units.hpp"
#include "os/clock.hpp"
#include "tools/perf/payloads.hpp"
#include "tools/perf/perf.hpp"
#include "tools/perf/verbs_carrier.hpp"

namespace verbena::tools::perf {
namespace {

using namespace std::chrono_literals;

/// Scripts start both programs at once, so a refusal is tried again for a while.
Connection connect_patiently(Endpoint& endpoint, const SenderOptions& options) {
  for (const Time deadline = os::now() + 3s;; std::this_thread::sleep_for(50ms)) {
    try {
      return endpoint.connect(options.host, options.port);
    } catch (const Exception& failure) {
      if (failure.code() != std::errc::connection_refused || os::now() > deadline) throw;
    }
  }
}

double heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

[[noreturn]] void throw_server_error(std::string_view text) {
  throw std::runtime_error(fmt::format("the server says: {}", text));
}

class Sender {
 public:
  explicit Sender(const SenderOptions& options)
      : options_(options),
        plan_(options.plan),
        mix_of_(plan_.mix_of_channels()),
        flows_(mix_of_.size()),
        payloads_(plan_),
        endpoint_(options.endpoint),
        library_(endpoint_, connect_patiently(endpoint_, options).open_channel({.priority = 7})) {}

  SenderReport run() {
    if (plan_.mode == Mode::kChannels) open_channels();
    library_.control().send(encode(plan_));
    const std::string answer = library_.await_control();
    if (!answer.starts_with("ready ")) throw_server_error(answer);
    if (plan_.mode != Mode::kChannels)
      connect_baseline(value_or_throw(parse_count(answer.substr(6), 1, UINT16_MAX)));
    if (options_.corrupt) payloads_.message(0, 0, plan_.mixes[0].size).back() ^= std::byte{1};

    run_threads();
    uint64_t sent = 0;
    for (const Flow& flow : flows_) sent += flow.sent_at.tail_position();
    library_.control().send(fmt::format("done {}", sent));
    if (const std::string verdict = library_.await_control(); verdict != "ok") throw_server_error(verdict);

    std::vector<double> shares;
    for (const Flow& flow : flows_) shares.push_back(static_cast<double>(flow.bytes));
    report_.jain_index = jain_index(shares);
    return report_;
  }

 private:
  struct alignas(64) Flow {
    std::mutex mutex;  ///< Two threads may each get an answer of this channel.
    Ring<Time> sent_at;
    uint64_t bytes = 0;
  };

  void open_channels() {
    const Connection connection = library_.control().connection();
    const double heap_before = heap_bytes();
    for (const uint32_t index : mix_of_) {
      library_.add(connection.open_channel({plan_.mixes[index].priority, plan_.mixes[index].weight}));
    }
    report_.idle_channel_bytes = (heap_bytes() - heap_before) / static_cast<double>(flows_.size());
    report_.queue_pairs = endpoint_.statistics().queue_pairs;
    if (!options_.copy) library_.use_memory(payloads_.memory());
  }

  /// With a queue pair for each channel, each thread has its own completion queue and shares nothing.
  void connect_baseline(uint16_t port) {
    report_.queue_pairs = plan_.queue_pairs();
    const uint32_t count = std::min<uint64_t>(options_.threads, report_.queue_pairs);
    const VerbsCarrier::Settings settings{
        .send_memory = payloads_.memory(),
        .outstanding = plan_.outstanding_messages(),
        .queue_pairs = static_cast<uint32_t>((report_.queue_pairs + count - 1) / count),
        .stride = count,
        .locked = plan_.mode == Mode::kLocked};
    while (baselines_.size() < count)
      baselines_.push_back(std::make_unique<VerbsCarrier>(settings, library_));
    for (uint64_t index = 0; index < report_.queue_pairs; ++index) {
      baselines_[index % count]->connect(options_.host, port);
    }
  }

  void run_threads() {
    const uint32_t count = plan_.mode == Mode::kQueuePairs ? baselines_.size() : options_.threads;
    unanswered_ = plan_.outstanding_messages();
    end_ = os::now() + options_.duration;
    std::vector<std::future<std::vector<Totals>>> threads;
    threads.reserve(count);
    try {
      for (uint32_t index = 0; index < count; ++index) {
        threads.push_back(
            std::async(std::launch::async, [=, this] { return work_or_stop_all(index, count); }));
      }
    } catch (const std::system_error& failure) {
      // Or those that did start would wait for ever for the answers of the rest.
      failed_ = true;
      throw std::runtime_error(fmt::format("cannot start thread {} of {}: {}; lower --threads",
                                           threads.size() + 1, count, failure.what()));
    }
    report_.mixes.resize(plan_.mixes.size());
    for (auto& thread : threads) {
      const std::vector<Totals> mixes = thread.get();
      for (size_t index = 0; index < mixes.size(); ++index) {
        for (Totals* totals : {&report_.all, &report_.mixes[index]}) {
          totals->bytes += mixes[index].bytes;
          totals->latencies.add(mixes[index].latencies);
        }
      }
    }
  }

  std::vector<Totals> work_or_stop_all(uint32_t thread, uint32_t threads) {
    try {
      return work(thread, threads);
    } catch (const std::exception&) {
      // What fails after the first failure only follows from it.
      if (!failed_.exchange(true)) throw;
      return {};
    }
  }

  /// One message of each channel at a time, so that none has a head start.
  void fill_channels(Carrier& carrier, uint32_t thread, uint32_t threads) {
    std::vector<uint32_t> unfilled;
    for (uint32_t channel = thread; channel < flows_.size(); channel += threads) unfilled.push_back(channel);
    for (uint32_t depth = 1; !unfilled.empty(); ++depth) {
      for (const uint32_t channel : unfilled) {
        const std::lock_guard lock(flows_[channel].mutex);
        send_next(carrier, channel, os::now());
      }
      std::erase_if(unfilled, [&](uint32_t channel) { return mix_of(channel).depth <= depth; });
    }
  }

  std::vector<Totals> work(uint32_t thread, uint32_t threads) {
    Carrier& carrier =
        baselines_.empty() ? static_cast<Carrier&>(library_) : *baselines_[thread % baselines_.size()];
    fill_channels(carrier, thread, threads);
    std::vector<Totals> totals(plan_.mixes.size());
    while (unanswered_ > 0 && !failed_) {
      auto arrival = carrier.next();
      if (!arrival) continue;
      if (arrival->channel >= flows_.size()) throw_server_error(arrival->message.text());
      handle_answer(carrier, arrival->channel, totals[mix_of_[arrival->channel]]);
      carrier.release(*arrival);
    }
    return totals;
  }

  void handle_answer(Carrier& carrier, uint32_t channel, Totals& totals) {
    Flow& flow = flows_[channel];
    const std::lock_guard lock(flow.mutex);
    if (flow.sent_at.empty()) throw std::runtime_error("the server answered a message twice");
    const Time now = os::now();
    const Duration latency = now - flow.sent_at.front();
    flow.sent_at.pop_front();
    if (now > end_) {
      --unanswered_;
      return;
    }
    send_next(carrier, channel, now);
    flow.bytes += mix_of(channel).size;
    totals.bytes += mix_of(channel).size;
    totals.latencies.add(latency);
  }

  void send_next(Carrier& carrier, uint32_t channel, Time now) {
    Ring<Time>& sent_at = flows_[channel].sent_at;
    const auto bytes = payloads_.message(channel, sent_at.tail_position(), mix_of(channel).size);
    sent_at.push_back(now);
    carrier.send(channel, bytes);
  }

  const Mix& mix_of(uint32_t channel) const { return plan_.mixes[mix_of_[channel]]; }

  const SenderOptions& options_;
  const Plan& plan_;
  std::vector<uint32_t> mix_of_;
  std::vector<Flow> flows_;
  Payloads payloads_;
  Endpoint endpoint_;
  LibraryCarrier library_;
  std::vector<std::unique_ptr<VerbsCarrier>> baselines_;
  Time end_{};
  std::atomic<uint64_t> unanswered_ = 0;
  std::atomic<bool> failed_ = false;
  SenderReport report_;
};

}  // namespace

Result<SenderReport> send(const SenderOptions& options) {
  if (auto valid = validate(options.plan); !valid) return failure_of(valid);
  if (options.corrupt && options.plan.mixes[0].size == 0)
    return fail("an empty message has no byte to corrupt");
  try {
    return Sender(options).run();
  } catch (const std::exception& failure) {
    return fail("{}", failure.what());
  }
}

}  // namespace verbena::tools::perf
