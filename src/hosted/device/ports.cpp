#include "hosted/device/ports.hpp"

#include "hosted/kernel/clocks.hpp"
#include "os/guarded.hpp"

namespace verbena::hosted::device {

using kernel::exchange;
using kernel::own_entry;
using sim::kPriorities;
using sim::kTxQueuesPerPort;

Ports::Ports(const DeviceSettings& settings, engine::Nic& nic)
    : nic_(nic),
      sizes_(*settings.sizes),  // NOLINT(bugprone-unchecked-optional-access)
      strict_(settings.strict),
      pausable_tx_queues_(settings.pausable_tx_queues),
      limit_(settings.concurrent_misses),
      ports_(settings.port_count) {
  for (size_t index = 0; index < ports_.size(); ++index)
    ports_[index].first_tx_queue = index * kTxQueuesPerPort;
  begin_turn();
}

void Ports::begin_turn() {
  for (size_t index = 0; index < ports_.size(); ++index) {
    const PortState& state = exchange().adapter.ports[index];
    static_cast<PortState&>(ports_[index]) = {state.serializer,
                                              std::max(ports_[index].free_at, state.free_at), state.paused};
  }
}

uint32_t Ports::ready_tx_queues(const Port& port) const {
  const uint32_t paused = (port.paused | port.paused << kPriorities) & pausable_tx_queues_;
  return nic_.busy_tx_queues_from(engine::TxQueueId{port.first_tx_queue}) &
         (sim::only(kTxQueuesPerPort) - 1) & ~paused;
}

bool Ports::has_packets() const {
  return std::ranges::any_of(ports_, [&](const Port& port) { return ready_tx_queues(port) != 0; });
}

Picoseconds Ports::next_step() const {
  const Record* arrival = exchange().adapter.arrivals.front();
  Picoseconds next = arrival != nullptr ? arrival->time : kEndOfTime;
  if (!kept_.empty()) next = std::min(next, receiver_free_at());
  for (const Port& port : ports_) {
    if (!port.held.empty()) next = std::min(next, port.held.begin()->first);
    if (port.held.size() < limit_ && ready_tx_queues(port) != 0) next = std::min(next, port.free_at);
  }
  return next;
}

std::optional<wire::Packet> Ports::take_arrival() {
  const Picoseconds now = ready_ = own_entry().now;
  receptions_.erase(receptions_.begin(), receptions_.upper_bound(now));
  const bool is_free = receiver_free_at() <= now;
  if (is_free && !kept_.empty()) {
    taken_ = std::move(kept_.front());
    kept_.pop_front();
    return taken_->packet();
  }
  Mailbox& arrivals = exchange().adapter.arrivals;
  for (Record* record = nullptr; (record = arrivals.front()) != nullptr && record->time <= now;) {
    arrivals.pop();
    if (record->kind != Record::Kind::kPacket) {
      sim::PrioritySet& paused = ports_[record->tx_queue / kTxQueuesPerPort].paused;
      const sim::PrioritySet priority = sim::only(record->tx_queue % kPriorities);
      paused = record->kind == Record::Kind::kPause ? paused | priority : paused & ~priority;
    } else if (up_ && is_free) {
      return record->unpack();
    } else if (up_) {
      kept_.emplace_back(record->unpack());
    }
  }
  return std::nullopt;
}

Picoseconds Ports::finish_arrival() {
  if (ready_ > own_entry().now) receptions_.insert(ready_);
  return ready_;
}

void Ports::transmit() {
  for (Port& port : ports_) transmit(port);
}

void Ports::transmit(Port& port) {
  const Picoseconds now = own_entry().now;
  for (; !port.held.empty() && port.held.begin()->first <= now; port.held.erase(port.held.begin())) {
    port.free_at = std::max(port.free_at, now) + port.held.begin()->second;
  }
  if (port.free_at > now || port.held.size() >= limit_) return;
  ready_ = now;
  room_packets = 1;
  for (uint32_t ready = 0; room_packets != 0 && (ready = ready_tx_queues(port)) != 0;) {
    const sim::PrioritySet acknowledgements = ready >> kPriorities;
    tx_queue_ =
        port.first_tx_queue + (acknowledgements != 0
                                   ? kPriorities + sim::arbitrate(acknowledgements, strict_, port.last_ack)
                                   : sim::arbitrate(ready, strict_, port.last_data));
    nic_.transmit(engine::TxQueueId{tx_queue_}, *this, kernel::to_monotonic(now));
  }
}

void Ports::send_on(engine::TxQueueId tx_queue, const wire::Packet& packet) {
  tx_queue_ = static_cast<uint32_t>(tx_queue);
  const Picoseconds stalled = std::exchange(ready_, own_entry().now);
  send(packet);
  ready_ = stalled;
}

bool Ports::send(const wire::Packet& packet) {
  Record& record = prepare_departure({.time = ready_, .tx_queue = tx_queue_, .packet = packet});
  if (packet.payload != nullptr && !os::guarded_copy(record.payload(), packet.payload, packet.length))
    return false;
  if (up_) exchange().adapter.departures.commit(record);
  room_packets = 0;
  Port& port = ports_[tx_queue_ / kTxQueuesPerPort];
  const Picoseconds on_link = port.serializer.time_for(sizes_.bytes(packet.opcode, packet.length));
  if (ready_ > own_entry().now) {
    port.held.emplace(ready_, on_link);
  } else {
    port.free_at = std::max(port.free_at, ready_) + on_link;
  }
  return true;
}

void Ports::report_timeout(wire::Qpn queue_pair) {
  exchange().adapter.departures.commit(prepare_departure(
      {.time = own_entry().now, .kind = Record::Kind::kTimeout, .packet = {.source_qp = queue_pair}}));
}

}  // namespace verbena::hosted::device
