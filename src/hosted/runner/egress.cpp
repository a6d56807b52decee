#include "hosted/runner/egress.hpp"

#include <bit>

namespace verbena::hosted {
namespace {

using sim::kPriorities;
using sim::kTxQueuesPerPort;

uint64_t record_key(wire::Qpn queue_pair, const wire::Address& peer) {
  return uint64_t{raw(queue_pair)} << 32 | sim::node_of(peer);
}

template <typename Visit>
void for_each_tx_queue(uint32_t tx_queues, Visit visit) {
  for (; tx_queues != 0; tx_queues &= tx_queues - 1) visit(std::countr_zero(tx_queues));
}

}  // namespace

wire::Path in_priority(wire::Path path, const sim::Program& program) {
  constexpr uint8_t kEcnCapable = 0b10;
  const uint8_t code_point = path.traffic_class >> 2;
  path.traffic_class = (code_point != 0 ? code_point << 2 : program.priority << 5) | kEcnCapable;
  return path;
}

uint32_t pausable_tx_queues(const sim::Scenario& scenario) {
  return sim::only(scenario.quirks.acks_ignore_pause ? kPriorities : kTxQueuesPerPort) - 1;
}

Egress::Egress(sim::NodeId host, sim::Network& network, sim::Mac& mac)
    : host_(host),
      network_(network),
      mac_(mac),
      paths_(host, network),
      strict_(sim::only(network.scenario().strict_priorities) - 1),
      queues_(mac.ports().size()) {}

engine::Route Egress::route(const wire::Path& path, uint32_t peer_features) {
  paths_.open(kScratch, path, sim::kRocePort, peer_features);
  return paths_.route(kScratch, path);
}

uint32_t Egress::record_of(const wire::Packet& packet, uint32_t entry, Picoseconds time) {
  const auto [found, is_new] =
      records_.try_emplace(record_key(packet.source_qp, packet.path.destination), queue_pairs_.size());
  if (is_new) {
    queue_pairs_.push_back({.entry = entry,
                            .host = host_,
                            .number = raw(packet.source_qp),
                            .peer = sim::node_of(packet.path.destination),
                            .priority = static_cast<uint8_t>(packet.path.traffic_class >> 5),
                            .first_sent = sim::to_duration(time)});
    newest_requests_.emplace_back();
    paths_.open(wire::Qpn{found->second + 1}, packet.path, sim::kRocePort, 0);
  }
  return found->second;
}

void Egress::count(uint32_t record, const wire::Packet& packet, Picoseconds time) {
  sim::QueuePairResult& result = queue_pairs_[record];
  ++result.packets_sent;
  result.bytes_sent += packet.length;
  result.last_heard = std::max(result.last_heard, sim::to_duration(time));
  const wire::OpcodeInfo& opcode = wire::info(packet.opcode);
  if (!opcode.is_request() || opcode.has(wire::kDeth)) return;
  std::optional<wire::Psn>& newest = newest_requests_[record];
  if (newest && packet.psn - *newest <= 0) {
    ++result.packets_resent;
  } else {
    newest = packet.psn;
  }
}

void Egress::add(Record& record, uint32_t slot, uint32_t entry) {
  if (record.kind == Record::Kind::kSample) {
    const auto found = records_.find(record_key(record.packet.source_qp, record.packet.path.destination));
    if (found == records_.end() || samples_.size() == sim::kMaxTraceSamples) return;
    samples_.push_back(*reinterpret_cast<const sim::FlowSample*>(record.payload()));
    samples_.back().flow = found->second;
    return;
  }
  if (record.kind == Record::Kind::kTimeout) {
    for (size_t index = 0; index < queue_pairs_.size(); ++index) {
      if (queue_pairs_[index].number == raw(record.packet.source_qp))
        paths_.handle_timeout(wire::Qpn(index + 1), sim::to_time(record.time));
    }
    return;
  }
  const uint32_t tx_queue = record.tx_queue % kTxQueuesPerPort;
  record.packet.path = in_priority(record.packet.path, network_.scenario().programs.entries[entry]);
  Waiting waiting{network_.frames().make(record.unpack(), tx_queue % kPriorities), slot,
                  record_of(record.packet, entry, record.time)};
  waiting.frame.time = record.time;
  Queues& queues = queues_[record.tx_queue / kTxQueuesPerPort];
  std::deque<Waiting>& queue = queues.tx_queues[tx_queue];
  auto place = queue.end();
  while (place != queue.begin() && std::prev(place)->frame.time > record.time) --place;
  queue.insert(place, waiting);
  queues.occupied |= sim::only(tx_queue);
}

void Egress::note_arrival(const wire::Packet& packet, Picoseconds time) {
  const auto found = records_.find(record_key(packet.destination_qp, packet.path.source));
  if (found == records_.end()) return;
  sim::QueuePairResult& result = queue_pairs_[found->second];
  result.last_heard = std::max(result.last_heard, sim::to_duration(time));
  result.marks_echoed += packet.congestion_echo ? 1 : 0;
  wire::Packet renumbered = packet;
  renumbered.destination_qp = wire::Qpn{found->second + 1};
  paths_.handle_answer(renumbered, sim::to_time(time));
}

uint32_t Egress::open_tx_queues(size_t port) const {
  const sim::PrioritySet paused = mac_.ports()[port].paused();
  return queues_[port].occupied &
         ~((paused | paused << kPriorities) & pausable_tx_queues(network_.scenario()));
}

PortState Egress::state_for(size_t port, uint32_t slot) const {
  const sim::Port& own = *mac_.ports()[port].own;
  // Frames that others have held up delay the process's next ones. It has allowed for the rest itself.
  Picoseconds late = 0;
  for_each_tx_queue(open_tx_queues(port), [&](uint32_t tx_queue) {
    for (const Waiting& waiting : queues_[port].tx_queues[tx_queue]) {
      if (waiting.slot == slot && waiting.frame.time < network_.now())
        late += own.serializer.time_for(waiting.frame.bytes);
    }
  });
  return {own.serializer, late != 0 ? network_.now() + late : 0,
          static_cast<uint16_t>(mac_.ports()[port].paused())};
}

/// Of the best of these transmit queues, the lower the better: acknowledgements, then strict priorities in
/// order.
uint32_t Egress::rank(uint32_t tx_queues) const {
  if (tx_queues >> kPriorities != 0) return 0;
  return tx_queues == 0 ? UINT32_MAX
                        : 1 + ((tx_queues & strict_) != 0 ? std::countr_zero(tx_queues) : kPriorities);
}

void Egress::transmit(bool yields) {
  const Picoseconds end = network_.now() + sim::kNanosecond;
  for (size_t port = 0; port < queues_.size(); ++port) {
    Queues& queues = queues_[port];
    const sim::HostPort& home = mac_.ports()[port];
    while (home.own->free_at < end) {
      uint32_t ready = 0;
      for_each_tx_queue(open_tx_queues(port), [&](uint32_t tx_queue) {
        ready |= queues.tx_queues[tx_queue].front().frame.time < end ? sim::only(tx_queue) : 0;
      });
      const uint32_t sent_last = queues.freed_at == home.own->free_at ? 1 : 0;
      if (ready == 0 || (yields && rank(ready) + sent_last > rank(mac_.ready_tx_queues(home)))) break;
      const sim::PrioritySet acknowledgements = ready >> kPriorities;
      launch(port, acknowledgements != 0
                       ? kPriorities + sim::arbitrate(acknowledgements, strict_, queues.last_ack)
                       : sim::arbitrate(ready, strict_, queues.last_data));
    }
  }
}

void Egress::launch(size_t port, uint32_t tx_queue) {
  Queues& queues = queues_[port];
  auto [frame, slot, record] = queues.tx_queues[tx_queue].front();
  queues.tx_queues[tx_queue].pop_front();
  if (queues.tx_queues[tx_queue].empty()) queues.occupied &= ~sim::only(tx_queue);
  sim::HostPort& home = mac_.ports()[port];
  const Picoseconds start = std::max({frame.time, home.own->free_at, network_.now()});
  wire::Packet& packet = frame.buffer->packet;
  count(record, packet, start);
  const wire::Qpn source = std::exchange(packet.source_qp, wire::Qpn{record + 1});
  sim::Port& exit = mac_.exit_for(home, frame, paths_);
  paths_.address(frame, exit, start);
  packet.source_qp = source;
  mac_.send_by(home, exit, frame, start);
  queues.freed_at = home.own->free_at;
}

Picoseconds Egress::next_departure() const {
  Picoseconds next = kEndOfTime;
  for (size_t port = 0; port < queues_.size(); ++port) {
    for_each_tx_queue(open_tx_queues(port), [&](uint32_t tx_queue) {
      next = std::min(next, std::max(queues_[port].tx_queues[tx_queue].front().frame.time,
                                     mac_.ports()[port].own->free_at));
    });
  }
  return next;
}

}  // namespace verbena::hosted
