#include "core/engine/nic.hpp"

#include <cerrno>

#include "core/engine/dispatch.hpp"
#include "core/engine/queue_pair.hpp"
#include "core/engine/reliable/reliable_transport.hpp"
#include "core/engine/stateless/server.hpp"
#include "core/engine/transitions.hpp"

namespace verbena::engine {

Device::Device(const NicConfig& nic_config, Host& nic_host)
    : config(nic_config),
      host(nic_host),
      keys(config.seed),
      send_pool(config.recovery.pool_bits, counters),
      receive_pool(config.recovery.pool_bits, counters),
      holding_area(config.recovery.hold_bytes),
      queue_pairs(config.first_qpn, config.qpn_count) {}

Device::~Device() = default;

Nic::Nic(const NicConfig& config, Host& host) : device_(std::make_unique<Device>(config, host)) {}
Nic::~Nic() = default;

Result<Key> Nic::register_region(const RegionSpec& spec) { return device_->keys.add_region(spec); }
Result<> Nic::reregister_region(Key key, const RegionSpec& spec) {
  return device_->keys.change_region(key, spec);
}
Result<> Nic::deregister_region(Key key) { return device_->keys.remove_region(key); }
Result<Key> Nic::allocate_window(Domain domain, WindowType type) {
  return device_->keys.add_window(domain, type);
}
Result<> Nic::deallocate_window(Key key) { return device_->keys.remove_window(key); }

Result<QueuePair*> Nic::create_queue_pair(const QueuePairSpec& spec) {
  if (spec.send_completions == nullptr || spec.receive_completions == nullptr) {
    return refuse(EINVAL, "a queue pair needs a completion queue for each direction");
  }
  if (spec.max_send_segments > kMaxSegments || spec.max_receive_segments > kMaxSegments) {
    return refuse(EINVAL, "a request can have at most {} segments", kMaxSegments);
  }
  const auto number = device_->queue_pairs.take_number();
  if (!number) return refuse(ENOMEM, "all {} queue pairs are in use", device_->config.qpn_count);
  return device_->queue_pairs.add(std::make_unique<QueuePair>(*device_, *number, spec));
}

void Nic::destroy_queue_pair(QueuePair& queue_pair, Time now) {
  queue_pair.reset(now);
  device_->groups.detach_all(queue_pair.number);
  device_->queue_pairs.remove(queue_pair.number);
}

Result<> Nic::modify(QueuePair& queue_pair, const Attributes& attributes, uint32_t mask, Time now) {
  return queue_pair.modify(attributes, mask, now);
}

Result<> Nic::connect(QueuePair& queue_pair, const Attributes& attributes, Time now) {
  Attributes step = attributes;
  for (const State state : {State::kInit, State::kReadyToReceive, State::kReadyToSend}) {
    step.state = state;
    const uint32_t mask = kState | required_attributes(queue_pair.spec.type, queue_pair.state(), state);
    if (auto modified = queue_pair.modify(step, mask, now); !modified) return modified;
  }
  return {};
}

void Nic::fail_queue_pair(QueuePair& queue_pair, Time now) {
  queue_pair.fail(now, EventType::kQueuePairFatal);
}

Result<> Nic::attach_multicast(QueuePair& queue_pair, const wire::Address& group) {
  if (queue_pair.spec.type != QueuePairType::kUd)
    return refuse(EINVAL, "only a UD queue pair can join a group");
  if (!group.is_multicast()) return refuse(EINVAL, "{} is not a multicast address", wire::to_string(group));
  device_->groups.attach(queue_pair.number, group);
  return {};
}

Result<> Nic::detach_multicast(QueuePair& queue_pair, const wire::Address& group) {
  if (device_->groups.detach(queue_pair.number, group)) return {};
  return refuse(EINVAL, "the queue pair is not attached to {}", wire::to_string(group));
}

Qpn Nic::number(const QueuePair& queue_pair) { return queue_pair.number; }
const QueuePairSpec& Nic::spec(const QueuePair& queue_pair) { return queue_pair.spec; }
const QueuePairCounters& Nic::counters(const QueuePair& queue_pair) { return queue_pair.counters; }
FlowState Nic::query_flow(const QueuePair& queue_pair) {
  return queue_pair.transport() != nullptr ? queue_pair.transport()->flow_state() : FlowState{};
}

uint32_t Nic::sends_outstanding(const QueuePair& queue_pair) { return queue_pair.sends.size(); }
const ReceiveQueue& Nic::receives(QueuePair& queue_pair) { return queue_pair.receives(); }
std::optional<uint8_t> Nic::peer_responder_resources(const QueuePair& queue_pair) {
  return queue_pair.peer_responder_resources;
}
std::vector<QueuePair*> Nic::queue_pairs() { return device_->queue_pairs.all(); }

Attributes Nic::query(const QueuePair& queue_pair) {
  Attributes attributes = queue_pair.attributes;
  attributes.current_state = attributes.state;
  attributes.draining = queue_pair.draining();
  if (const Transport* transport = queue_pair.transport()) {
    transport->report_progress(attributes.send_psn, attributes.receive_psn);
  }
  return attributes;
}

Result<> Nic::check_send(const QueuePair& queue_pair, const SendRequest& request) {
  return queue_pair.check_send(request);
}
Result<> Nic::post_send(QueuePair& queue_pair, const SendRequest& request, Time now) {
  return queue_pair.post_send(request, now);
}
Result<> Nic::post_receive(QueuePair& queue_pair, const ReceiveRequest& request, Time now) {
  return queue_pair.post_receive(request, now);
}

void Nic::handle_batch(wire::Batch batch, Time now) { dispatch(*device_, batch, now); }
void Nic::handle_timers(Time now) { device_->timers.ring(now); }
Time Nic::next_deadline() const { return device_->timers.next(); }

void Nic::configure_tx_queue(TxQueueId tx_queue, const TxQueueConfig& config) {
  device_->tx_queues[tx_queue].config = config;
}
std::span<const TxQueueId> Nic::busy_tx_queues() { return device_->tx_queues.busy(); }

uint64_t Nic::busy_tx_queues_from(TxQueueId first) const { return device_->tx_queues.busy_from(first); }

bool Nic::has_packets(TxQueueId id) const {
  const TxQueue* tx_queue = device_->tx_queues.find(id);
  return tx_queue != nullptr && tx_queue->has_packets();
}

bool Nic::has_data(TxQueueId id) const {
  const TxQueue* tx_queue = device_->tx_queues.find(id);
  return tx_queue != nullptr && tx_queue->has_data();
}

void Nic::transmit(TxQueueId tx_queue, PacketSink& sink, Time now) {
  device_->tx_queues[tx_queue].transmit(sink, device_->config.arbitration, now);
}

void Nic::start_round(TxQueueId tx_queue) { device_->tx_queues[tx_queue].start_round(); }
bool Nic::round_is_over(TxQueueId tx_queue) const { return device_->tx_queues[tx_queue].round_is_over(); }

size_t Nic::connection_state_bytes() const {
  const auto& server = device_->stateless_server;
  return device_->stateful_connections * sizeof(ReliableTransport) + (server ? server->bytes() : 0);
}

const Counters& Nic::counters() const { return device_->counters; }
const NicConfig& Nic::config() const { return device_->config; }

}  // namespace verbena::engine
