#include <map>

#include "sim/model/site.hpp"
#include "sim/workloads/channels/messenger.hpp"

namespace verbena::sim {
namespace {

/// Each request is one SEND on its channel's own queue pair. A work request's id is its channel.
class VerbsMessenger final : public Messenger {
 public:
  VerbsMessenger(Cluster& cluster, NodeId server, Listener listener)
      : cluster_(cluster), server_(server), listener_(std::move(listener)) {}

  Result<> open(NodeId client, const ChannelMix& mix) override {
    const auto connection = cluster_.connect(endpoint(client, mix.depth), endpoint(server_, mix.depth));
    if (!connection) return failure_of(connection);
    channels_.push_back({{client, connection->client}, {server_, connection->server}});
    return {};
  }

  void send(uint32_t channel, uint32_t size) override {
    post(channel, channels_[channel].first, channels_[channel].second, size);
  }
  void answer(const Request& request, bool) override {
    post(request.channel, channels_[request.channel].second, channels_[request.channel].first, 0);
  }
  size_t queue_pairs() const override { return channels_.size(); }

 private:
  struct End {
    NodeId host = 0;
    engine::QueuePair* queue_pair = nullptr;
  };

  Endpoint endpoint(NodeId host, uint32_t depth) {
    Site& site = sites_[host];
    if (site.machine == nullptr) {
      site = make_site(cluster_.machine(host), [this, host](const auto& done) {
               handle_completion(host, done);
             }).value();
    }
    // Answers can overtake acknowledgements.
    return site.endpoint(2 * depth + 64, depth);
  }

  /// The receive is posted only now, which stands for a receiver that always has one ready.
  void post(uint32_t channel, const End& from, const End& to, uint32_t size) {
    const engine::Segment target{0, size, sites_[to.host].region};
    cluster_.abort_on_failure(cluster_.machine(to.host).nic().post_receive(
        *to.queue_pair, {channel, {&target, 1}}, cluster_.now()));
    const engine::Segment source{0, size, sites_[from.host].region};
    cluster_.abort_on_failure(cluster_.machine(from.host).nic().post_send(
        *from.queue_pair, {.id = channel, .segments = {&source, 1}}, cluster_.now()));
  }

  void handle_completion(NodeId host, const engine::Completion& completion) {
    if (!check_completion(cluster_, completion) || completion.kind != engine::CompletionKind::kReceive)
      return;
    const auto channel = static_cast<uint32_t>(completion.id);
    if (host == server_) {
      listener_.handle_request({channel, completion.length});
    } else {
      listener_.handle_answer(channel, false);
    }
  }

  Cluster& cluster_;
  NodeId server_;
  Listener listener_;
  std::map<NodeId, Site> sites_;
  std::vector<std::pair<End, End>> channels_;  ///< The client's end, and the server's.
};

}  // namespace

std::unique_ptr<Messenger> make_verbs_messenger(Cluster& cluster, NodeId server,
                                                Messenger::Listener listener) {
  return std::make_unique<VerbsMessenger>(cluster, server, std::move(listener));
}

}  // namespace verbena::sim
