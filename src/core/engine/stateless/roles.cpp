#include "core/engine/stateless/roles.hpp"

#include "core/engine/reliable/reliable_transport.hpp"
#include "core/engine/stateless/client.hpp"
#include "core/engine/stateless/server_host.hpp"

namespace verbena::engine::stateless {

bool wants_stateless(const Device& device) {
  const NicConfig& config = device.config;
  return config.stateless == StatelessMode::kOn ||
         (config.stateless == StatelessMode::kAuto && device.stateful_connections >= config.context_cache);
}

bool becomes_server(const QueuePair& queue_pair, uint32_t peer_features) {
  if ((peer_features & wire::kHoldsPeerState) == 0) return false;
  if ((peer_features & wire::kWantsStateless) == 0) return true;
  const Attributes& attributes = queue_pair.attributes;
  const wire::Path& path = attributes.path;
  return path.source == path.destination ? queue_pair.number < attributes.destination_qp
                                         : path.source < path.destination;
}

std::unique_ptr<Transport> make_reliable_transport(QueuePair& queue_pair) {
  const Route route = queue_pair.route();
  const bool wanted = wants_stateless(queue_pair.device);
  if (wanted && route.peer_features && becomes_server(queue_pair, *route.peer_features)) {
    return std::make_unique<ServerHost>(queue_pair);
  }
  return std::make_unique<ReliableTransport>(queue_pair, route, wanted && !route.peer_features);
}

void deliver_hello(QueuePair& queue_pair, const wire::Hello& hello, Time now) {
  if (queue_pair.transport()->role() == Role::kWouldServe && becomes_server(queue_pair, hello.features)) {
    queue_pair.replace_transport(std::make_unique<ServerHost>(queue_pair), now);
  }
  if (queue_pair.transport() != nullptr) queue_pair.transport()->handle_hello(hello, now);
}

void deliver(QueuePair& queue_pair, const wire::Packet& packet, Time now) {
  const Role role = queue_pair.transport()->role();
  if (role == Role::kStateful) {
    ++queue_pair.device.counters.malformed_packets;
    return;
  }
  if (role != Role::kStateless) {
    // Any other message has overtaken the hand-over, and will come again.
    const auto message = decode_message(packet);
    if (packet.psn != Psn() || !message || message->kind != Kind::kContext ||
        !decode_context(message->body)) {
      return;
    }
    queue_pair.replace_transport(std::make_unique<Client>(queue_pair, decode_receipt(packet).token), now);
  }
  queue_pair.transport()->handle_packet(packet, now);
}

}  // namespace verbena::engine::stateless
