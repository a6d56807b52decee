#include <algorithm>
#include <map>

#include "sim/workloads/channels/endpoint.hpp"

namespace verbena::sim {
namespace {

/// An answer is empty, or one byte long if it is marked.
class ChannelMessenger final : public Messenger {
 public:
  ChannelMessenger(Cluster& cluster, const ChannelLoad& load, MemorySystem* memory, Listener listener)
      : cluster_(cluster),
        load_(load),
        listener_(std::move(listener)),
        payload_(std::ranges::max(load.mixes, {}, &ChannelMix::size).size + 1),
        server_(cluster, load.server, server_settings(load, memory), listener_.handle_request) {}

  Result<> open(NodeId host, const ChannelMix& mix) override {
    const ChannelEndpoint::Settings settings{.schedule = load_.schedule,
                                             .receive_buffers = ChannelLoad{}.receive_buffers};
    const auto [entry, added] = clients_.try_emplace(host);
    Client& client = entry->second;
    if (added) {
      client.endpoint.emplace(cluster_, host, settings,
                              [this](const Request& answer) { handle_answer(answer); });
      const auto links = client.endpoint->connect(server_);
      if (!links) return failure_of(links);
      std::tie(client.link, client.server_link) = *links;
    }
    return client.link->open(channels_.size(), mix.share, *client.server_link)
        .map([&](channel::ChannelId id) { channels_.emplace_back(&client, id); });
  }

  void send(uint32_t channel, uint32_t size) override {
    const auto [client, id] = channels_[channel];
    client->link->send(id, std::span(payload_).first(size));
    client->endpoint->flush();
  }

  void answer(const Request& request, bool marked) override {
    const auto [client, id] = channels_[request.channel];
    client->server_link->handled(id, request);
    client->server_link->send(id, std::span(payload_).first(marked ? 1 : 0));
    server_.flush();
  }

  size_t queue_pairs() const override { return clients_.size(); }

 private:
  struct Client {
    std::optional<ChannelEndpoint> endpoint;
    ChannelPeer* link = nullptr;
    ChannelPeer* server_link = nullptr;
  };

  static ChannelEndpoint::Settings server_settings(const ChannelLoad& load, MemorySystem* memory) {
    const uint64_t cache_bytes = load.handler.value_or(HandlerSettings{}).memory.cache_bytes;
    const uint64_t budget =
        load.budget_bytes != 0 ? load.budget_bytes : channel::budget_for_cache(cache_bytes);
    return {load.schedule,
            {.window = load.window_bytes, .budget = load.carriage == Carriage::kCredits ? budget : 0},
            load.receive_buffers,
            load.carriage == Carriage::kSharedRing,
            memory};
  }

  void handle_answer(const Request& answer) {
    const auto [client, id] = channels_[answer.channel];
    client->link->handled(id, answer);
    listener_.handle_answer(answer.channel, answer.size != 0);
  }

  Cluster& cluster_;
  const ChannelLoad& load_;
  Listener listener_;
  std::vector<std::byte> payload_;
  ChannelEndpoint server_;
  std::map<NodeId, Client> clients_;
  std::vector<std::pair<Client*, channel::ChannelId>> channels_;
};

}  // namespace

std::unique_ptr<Messenger> make_channel_messenger(Cluster& cluster, const ChannelLoad& load,
                                                  MemorySystem* memory, Messenger::Listener listener) {
  return std::make_unique<ChannelMessenger>(cluster, load, memory, std::move(listener));
}

}  // namespace verbena::sim
