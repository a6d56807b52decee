#include "sim/workloads/channels/channel_load.hpp"

#include "core/base/statistics.hpp"
#include "core/channel/session.hpp"
#include "sim/model/checks.hpp"
#include "sim/model/measurement.hpp"
#include "sim/model/results.hpp"
#include "sim/workloads/channels/handler.hpp"
#include "sim/workloads/channels/reactive_window.hpp"

namespace verbena::sim {
namespace {

class ChannelClients final : public Workload {
 public:
  explicit ChannelClients(ChannelLoad load)
      : load_(std::move(load)), times_({}, load_.warm_up, load_.duration), totals_(load_.mixes.size() + 1) {}

  Result<> start(Cluster& cluster) override {
    cluster_ = &cluster;
    const Topology& topology = cluster.scenario().topology;
    if (auto valid = validate(topology, load_); !valid) return valid;
    make_messenger();
    const std::vector<NodeId> hosts = hosts_or_all(topology, load_.client_hosts, load_.server);
    for (size_t mix = 0; mix < load_.mixes.size(); ++mix) {
      for (uint32_t count = 0; count < load_.mixes[mix].channels; ++count) {
        if (auto opened = messenger_->open(hosts[senders_.size() % hosts.size()], load_.mixes[mix]);
            !opened) {
          return opened;
        }
        senders_.push_back({mix});
      }
    }
    cluster.at(times_.start, [this] { begin(); });
    cluster.at(times_.from, [this] { start_measuring(); });
    cluster.at(times_.end, [this] { stop_measuring(); });
    return {};
  }

  bool done() const override { return done_; }
  double progress() const override { return times_.progress(cluster_->now()); }

  void report(Results& results) override {
    const double measured = times_.conclude(results, "channels");
    for (size_t index = 0; index < (load_.mixes.size() > 1 ? totals_.size() : 1); ++index) {
      const std::string prefix = index == 0 ? "" : fmt::format("mix{}_", index);
      const Totals& totals = totals_[index];
      results.metrics.push_back({prefix + "requests", static_cast<double>(totals.latencies.count())});
      results.metrics.push_back({prefix + "goodput_gbps", totals.bytes * 8 / measured});
      results.metrics.push_back({prefix + "latency_p50_us", totals.latencies.percentile_us(0.5)});
      results.metrics.push_back({prefix + "latency_p99_us", totals.latencies.percentile_us(0.99)});
    }
    std::vector<double> shares;
    shares.reserve(senders_.size());
    for (const Sender& sender : senders_) shares.push_back(sender.bytes);
    results.metrics.push_back({"jain_index", jain_index(shares)});
    results.metrics.push_back({"queue_pairs", static_cast<double>(messenger_->queue_pairs())});
    if (!handler_) return;
    if (measuring_) stop_measuring();
    results.metrics.push_back({"miss_rate", miss_rate_});
    results.metrics.push_back({"peak_unhandled_bytes", static_cast<double>(peak_unhandled_)});
  }

 private:
  struct Sender {
    size_t mix = 0;
    Ring<Time> submitted;
    uint32_t sent = 0;  ///< Of those.
    ReactiveWindow window;
    double bytes = 0;
  };
  struct Totals {
    double bytes = 0;
    Histogram latencies;
  };

  void make_messenger() {
    if (load_.handler) {
      handler_.emplace(*cluster_, *load_.handler, [this](const Request& request) {
        const bool reactive = load_.carriage == Carriage::kReactive;
        messenger_->answer(request, reactive && handler_->recent_miss_rate() > load_.mark_miss_rate);
      });
    }
    const Messenger::Listener listener{
        [this](const Request& request) { handle_request(request); },
        [this](uint32_t channel, bool marked) { handle_answer(channel, marked); }};
    messenger_ =
        load_.carriage == Carriage::kQueuePairs
            ? make_verbs_messenger(*cluster_, load_.server, listener)
            : make_channel_messenger(*cluster_, load_, handler_ ? &handler_->memory() : nullptr, listener);
  }

  /// One request of each channel at a time, so that none has a head start.
  void begin() {
    for (uint32_t round = 0; round < std::ranges::max(load_.mixes, {}, &ChannelMix::depth).depth; ++round) {
      for (uint32_t channel = 0; channel < senders_.size(); ++channel) {
        if (round < load_.mixes[senders_[channel].mix].depth) submit(channel);
      }
    }
  }

  void start_measuring() {
    measuring_ = true;
    if (!handler_) return;
    early_reads_ = handler_->memory().reads();
    early_misses_ = handler_->memory().misses();
  }

  void stop_measuring() {
    measuring_ = false;
    done_ = true;
    if (!handler_) return;
    const uint64_t reads = std::max<uint64_t>(handler_->memory().reads() - early_reads_, 1);
    miss_rate_ =
        static_cast<double>(handler_->memory().misses() - early_misses_) / static_cast<double>(reads);
  }

  void submit(uint32_t channel) {
    Sender& sender = senders_[channel];
    sender.submitted.push_back(cluster_->now());
    const uint32_t window = load_.carriage == Carriage::kReactive ? sender.window.requests() : UINT32_MAX;
    for (; sender.sent < std::min<size_t>(window, sender.submitted.size()); ++sender.sent) {
      messenger_->send(channel, load_.mixes[sender.mix].size);
    }
  }

  void handle_request(const Request& request) {
    if (!handler_) return messenger_->answer(request, false);
    handler_->add(request);
    if (measuring_) peak_unhandled_ = std::max(peak_unhandled_, handler_->unhandled_bytes());
  }

  void handle_answer(uint32_t channel, bool marked) {
    if (done_) return;
    Sender& sender = senders_[channel];
    if (measuring_) {
      const uint32_t size = load_.mixes[sender.mix].size;
      sender.bytes += size;
      for (Totals* totals : {totals_.data(), &totals_[sender.mix + 1]}) {
        totals->bytes += size;
        totals->latencies.add(cluster_->now() - sender.submitted.front());
      }
    }
    sender.window.handle_answer(marked, sender.sent < sender.submitted.size());
    sender.submitted.pop_front();
    --sender.sent;
    submit(channel);
  }

  const ChannelLoad load_;
  const Measurement times_;
  Cluster* cluster_ = nullptr;
  std::optional<Handler> handler_;
  std::unique_ptr<Messenger> messenger_;
  std::vector<Sender> senders_;
  std::vector<Totals> totals_;  ///< Of all, then of each mix.
  bool measuring_ = false;
  bool done_ = false;
  uint64_t early_reads_ = 0;
  uint64_t early_misses_ = 0;
  double miss_rate_ = 0;
  uint64_t peak_unhandled_ = 0;
};

void check_channel_mixes(const ChannelLoad& load, Checks& checks) {
  const channel::SessionSettings limits;
  uint64_t channels = 0;
  double requests = 0;
  double bytes = 0;
  for (const ChannelMix& mix : load.mixes) {
    checks.range("a mix's channels", mix.channels, 1, limits.max_channels);
    // A larger message is written to a place of its own, so no ring would bound it.
    checks.range(
        "a mix's size", mix.size, 0,
        load.carriage == Carriage::kSharedRing ? channel::kMaxFramedBytes : limits.max_message_bytes);
    checks.range("a mix's depth", mix.depth, 1, 1 << 16);
    checks.range("a mix's priority", mix.share.priority, 0, channel::kPriorityLevels - 1);
    checks.range("a mix's weight", mix.share.weight, 1, channel::kMaxWeight);
    channels += mix.channels;
    requests += static_cast<double>(mix.channels) * mix.depth;
    bytes += static_cast<double>(mix.channels) * mix.depth * mix.size;
  }
  checks.range("the number of channels", channels, 1, limits.max_channels);
  checks.require(requests <= 1 << 17 && bytes <= 1U << 31,
                 "at most 131,072 requests and 2 GiB may be outstanding");
}

}  // namespace

Result<> validate(const Topology& topology, const ChannelLoad& load) {
  Checks checks;
  checks.add(check_host(topology, load.server));
  const std::vector<NodeId> clients = hosts_or_all(topology, load.client_hosts, load.server);
  checks.require(!clients.empty(), "channels need a client host");
  for (const NodeId client : clients) {
    checks.add(check_host(topology, client));
    checks.require(client != load.server, "a client must be a host other than the server");
  }
  check_channel_mixes(load, checks);
  if (load.schedule.segment_bytes != 0)
    checks.range("the segment", load.schedule.segment_bytes, 1024, channel::kMessageSizeLimit);
  if (load.schedule.quota_bytes != 0)
    checks.range("the quota", load.schedule.quota_bytes, 1024, channel::kMessageSizeLimit);
  checks.range("the window", load.window_bytes, 1, channel::kMessageSizeLimit);
  checks.range("the receive buffers", load.receive_buffers, 2, 1 << 14);
  checks.range("the warm-up", load.warm_up, Duration(0), kMaxTime / 2);
  checks.range("the duration", load.duration, Duration(1), kMaxTime / 2);
  checks.require(load.carriage != Carriage::kReactive || load.handler, "reactive control needs a handler");
  if (!load.handler) return checks.result();
  checks.require(load.carriage != Carriage::kQueuePairs,
                 "a handler needs channels, not a queue pair for each");
  checks.range("the handler's cores", load.handler->cores, 1, 1024);
  checks.range("the handler's work", load.handler->work, Duration(0), std::chrono::seconds(1));
  checks.add(validate(load.handler->memory));
  return checks.result();
}

Traffic make_traffic(const ChannelLoad& load) {
  return CustomTraffic{[load] { return std::make_unique<ChannelClients>(load); }};
}

}  // namespace verbena::sim
