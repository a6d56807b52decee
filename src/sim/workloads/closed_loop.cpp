#include <algorithm>
#include <map>

#include "core/base/ring.hpp"
#include "sim/model/measurement.hpp"
#include "sim/model/results.hpp"
#include "sim/model/site.hpp"
#include "sim/workloads/patterns.hpp"

namespace verbena::sim {
namespace {

/// A request's id is its client's index, at both ends.
class ClosedLoopClients final : public Workload {
 public:
  explicit ClosedLoopClients(const ClosedLoop& traffic)
      : traffic_(traffic), times_(traffic.start, traffic.warm_up, traffic.duration) {}

  Result<> start(Cluster& cluster) override {
    cluster_ = &cluster;
    const auto server = make_site(cluster.machine(traffic_.server),
                                  [this](const auto& completion) { handle_at_server(completion); });
    if (!server) return failure_of(server);
    server_ = *server;

    std::vector<Site> sites;
    for (const NodeId host :
         hosts_or_all(cluster.scenario().topology, traffic_.client_hosts, traffic_.server)) {
      const auto site =
          make_site(cluster.machine(host), [this](const auto& completion) { handle_at_client(completion); });
      if (!site) return failure_of(site);
      sites.push_back(*site);
    }
    for (size_t index = 0; index < (traffic_.clients != 0 ? traffic_.clients : sites.size()); ++index) {
      const Site& site = sites[index % sites.size()];
      const auto connection = cluster.connect(endpoint(site), endpoint(server_), traffic_.priority);
      if (!connection) return failure_of(connection);
      clients_.push_back({site, *connection});
    }

    cluster.at(times_.start, [this] { begin(); });
    cluster.at(times_.end, [this] { done_ = true; });
    return {};
  }

  bool done() const override { return done_; }
  bool keeps_to_each_host() const override { return true; }
  double progress() const override { return times_.progress(cluster_->now()); }

  void report(Results& results) override {
    const double per_second = 1e9 * static_cast<double>(requests_) / times_.conclude(results, "closed loop");
    const double bytes = static_cast<double>(traffic_.request_bytes) + (is_rpc() ? traffic_.reply_bytes : 0);
    results.metrics.push_back({"requests", static_cast<double>(requests_)});
    results.metrics.push_back({"requests_per_second", per_second});
    results.metrics.push_back({"goodput_gbps", per_second * bytes * 8e-9});
    if (requests_ != 0) {
      results.metrics.push_back({"latency_mean_us", total_latency_ / 1000 / static_cast<double>(requests_)});
      results.metrics.push_back({"latency_p50_us", latency_us(0.5)});
      results.metrics.push_back({"latency_p99_us", latency_us(0.99)});
    }
    const auto broken =
        std::count_if(clients_.begin(), clients_.end(), [](const Client& client) { return client.broken; });
    if (broken != 0) {
      results.warnings.push_back(
          fmt::format("{} of {} closed-loop clients lost their connection.", broken, clients_.size()));
    }
  }

 private:
  struct Client {
    Site site;
    Connection connection;
    Ring<Time> issued;
    bool broken = false;
  };

  bool is_rpc() const { return traffic_.kind == RequestKind::kRpc; }

  Endpoint endpoint(const Site& site) const {
    // An answer can overtake the acknowledgement of what it answers, many times over if those are lost.
    constexpr uint32_t kSpareSends = 64;
    const uint32_t outstanding = traffic_.outstanding;
    return is_rpc() ? site.endpoint(2 * outstanding + kSpareSends, outstanding)
                    : site.endpoint(outstanding, 0);
  }

  void begin() {
    for (size_t index = 0; index < clients_.size(); ++index) {
      for (uint32_t count = 0; count < traffic_.outstanding; ++count) {
        if (is_rpc()) expect(server_, *clients_[index].connection.server, index, traffic_.request_bytes);
        issue(index);
      }
    }
  }

  void issue(size_t index) {
    Client& client = clients_[index];
    engine::QueuePair& queue_pair = *client.connection.client;
    client.issued.push_back(cluster_->now());
    if (is_rpc()) expect(client.site, queue_pair, index, traffic_.reply_bytes);
    const auto one_sided = traffic_.kind == RequestKind::kRead ? engine::Verb::kRead : engine::Verb::kWrite;
    send(client.site, queue_pair, index, is_rpc() ? engine::Verb::kSend : one_sided, traffic_.request_bytes);
  }

  void expect(const Site& site, engine::QueuePair& queue_pair, size_t index, uint32_t bytes) {
    const engine::Segment segment{0, bytes, site.region};
    clients_[index].broken |=
        !site.machine->nic().post_receive(queue_pair, {index, {&segment, 1}}, cluster_->now());
  }

  void send(const Site& site, engine::QueuePair& queue_pair, size_t index, engine::Verb verb,
            uint32_t bytes) {
    const engine::Segment segment{0, bytes, site.region};
    const engine::SendRequest request{
        .id = index, .verb = verb, .segments = {&segment, 1}, .remote_key = server_.region};
    clients_[index].broken |= !site.machine->nic().post_send(queue_pair, request, cluster_->now());
  }

  bool succeeded(const engine::Completion& completion) {
    clients_[completion.id].broken |= completion.status != engine::Status::kSuccess;
    return completion.status == engine::Status::kSuccess;
  }

  void handle_at_server(const engine::Completion& completion) {
    if (!succeeded(completion) || completion.kind != engine::CompletionKind::kReceive) return;
    engine::QueuePair& queue_pair = *clients_[completion.id].connection.server;
    expect(server_, queue_pair, completion.id, traffic_.request_bytes);
    send(server_, queue_pair, completion.id, engine::Verb::kSend, traffic_.reply_bytes);
  }

  void handle_at_client(const engine::Completion& completion) {
    const Time now = cluster_->now();
    if (!succeeded(completion) || completion.kind == engine::CompletionKind::kSend || now >= times_.end)
      return;
    Ring<Time>& issued = clients_[completion.id].issued;
    if (now >= times_.from) {
      const Duration latency = now - issued.front();
      ++requests_;
      ++latencies_[latency];
      total_latency_ += static_cast<double>(latency.count());
    }
    issued.pop_front();
    issue(completion.id);
  }

  double latency_us(double share) const {
    auto step = latencies_.begin();
    for (uint64_t seen = step->second; static_cast<double>(seen) < share * static_cast<double>(requests_);) {
      seen += (++step)->second;
    }
    return static_cast<double>(step->first.count()) / 1000;
  }

  const ClosedLoop& traffic_;
  Measurement times_;
  Cluster* cluster_ = nullptr;
  Site server_;
  std::vector<Client> clients_;
  bool done_ = false;
  uint64_t requests_ = 0;
  double total_latency_ = 0;
  std::map<Duration, uint64_t> latencies_;
};

}  // namespace

std::unique_ptr<Workload> make_closed_loop(const ClosedLoop& traffic) {
  return std::make_unique<ClosedLoopClients>(traffic);
}

}  // namespace verbena::sim
