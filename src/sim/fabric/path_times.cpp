#include "sim/fabric/path_times.hpp"

#include <algorithm>
#include <map>
#include <tuple>

namespace verbena::sim {
namespace {

/// Store-and-forward links in a row, with an endless queue before each.
class Pipeline {
 public:
  Pipeline(std::span<const Port> ports, std::span<const PortId> path) : finished_(path.size()) {
    for (const PortId id : path) links_.push_back(&ports[id]);
  }

  /// The last of `count` equal frames leaves a link when the slowest stretch lets it: the first one enters
  /// the stretch behind the earlier frames, and the rest follow at the pace of the stretch's slowest link.
  void send(uint32_t frame_bytes, uint64_t count) {
    if (count == 0) return;
    for (size_t last = links_.size(); last-- > 0;) {
      Picoseconds crossing = 0;
      Picoseconds slowest = 0;
      Picoseconds latest = 0;
      for (size_t first = last + 1; first-- > 0;) {
        const Picoseconds time = links_[first]->serializer.time_for(frame_bytes);
        crossing += time;
        slowest = std::max(slowest, time);
        latest = std::max(latest, finished_[first] + crossing + (count - 1) * slowest);
      }
      finished_[last] = latest;
    }
  }

  /// When the last frame has arrived.
  Picoseconds arrival() const {
    Picoseconds time = finished_.back();
    for (const Port* link : links_) time += link->delay;
    return time;
  }

 private:
  std::vector<const Port*> links_;
  std::vector<Picoseconds> finished_;  ///< When each link has sent all so far, if links had no delay.
};

/// Up to two hosts of each kind. Which server a host is in makes no kind of its own.
std::vector<std::pair<NodeId, NodeId>> kinds_of_hosts(Network& network) {
  const auto in_server = [&](const auto& link) { return network.routes().is_island(std::get<NodeId>(link)); };
  std::map<HostLinks, std::pair<NodeId, NodeId>> kinds;
  for (const NodeId host : network.scenario().topology.hosts()) {
    HostLinks links = links_of(host, network.routes(), network.ports());
    const bool has_way_out = !std::ranges::all_of(links, in_server);
    for (auto& link : links) {
      if (has_way_out && in_server(link)) std::get<NodeId>(link) = kMaxNodes;
    }
    kinds.try_emplace(links, host, host).first->second.second = host;
  }
  std::vector<std::pair<NodeId, NodeId>> hosts;
  hosts.reserve(kinds.size());
  for (const auto& kind : kinds) hosts.push_back(kind.second);
  return hosts;
}

Picoseconds frame_time(const Network& network, std::span<const PortId> path, uint32_t frame_bytes) {
  Picoseconds time = 0;
  for (const PortId id : path)
    time += network.ports()[id].serializer.time_for(frame_bytes) + network.ports()[id].delay;
  return time;
}

/// Until the last packet of a WRITE has arrived.
Picoseconds time_on_one_path(const Network& network, std::span<const PortId> path, uint64_t bytes) {
  using wire::Opcode;
  const FrameSizes& sizes = network.sizes();
  const uint32_t mtu = network.scenario().transport.mtu;
  if (bytes <= mtu) return frame_time(network, path, sizes.bytes(Opcode::kWriteOnly, bytes));
  const uint64_t full_packets = (bytes - 1) / mtu;
  Pipeline data(network.ports(), path);
  data.send(sizes.bytes(Opcode::kWriteFirst, mtu), 1);
  data.send(sizes.bytes(Opcode::kWriteMiddle, mtu), full_packets - 1);
  data.send(sizes.bytes(Opcode::kWriteLast, bytes - full_packets * mtu), 1);
  return data.arrival();
}

/// Whether any link of the path has others beside it.
bool has_company(const Network& network, std::span<const PortId> path, std::span<const double> rates) {
  return !std::ranges::equal(path, rates, [&](PortId id, double rate) {
    return static_cast<double>(network.ports()[id].rate.bits_per_second) == rate;
  });
}

/// As time_on_one_path(), if the packets spread perfectly, so that each step of the way has the rate of all
/// its links.
Picoseconds time_on_all_paths(const Network& network, std::span<const PortId> path,
                              std::span<const double> rates, uint64_t bytes) {
  const uint32_t mtu = network.scenario().transport.mtu;
  const uint32_t full = network.sizes().bytes(wire::Opcode::kWriteMiddle, mtu);
  const auto pace_at = [&](size_t step) {
    const Port& port = network.ports()[path[step]];
    const double share = static_cast<double>(port.rate.bits_per_second) / rates[step];
    return static_cast<double>(port.serializer.time_for(full)) * share;
  };
  double pace = 0;
  for (size_t step = 0; step < path.size(); ++step) pace = std::max(pace, pace_at(step));
  // A short last packet may overtake the others, so only the full ones are sure to wait for each other.
  const uint64_t followers = bytes / mtu - 1;
  return frame_time(network, path, full) + static_cast<Picoseconds>(static_cast<double>(followers) * pace);
}

}  // namespace

PathSize path_size(Network& network, const FlowKey& key) {
  const uint64_t mtu_bits = uint64_t{8} * network.scenario().transport.mtu;
  Duration round_trip{0};
  Rate slowest = kMaxLinkRate;
  for (const PortId id : network.routes().trace(key)) {
    const Port& port = network.port(id);
    round_trip +=
        2 * to_duration(port.delay) + Duration(mtu_bits * 1'000'000'000 / port.rate.bits_per_second);
    slowest = std::min(slowest, port.rate);
  }
  const __uint128_t bytes =
      static_cast<__uint128_t>(round_trip.count()) * slowest.bits_per_second / 8'000'000'000;
  return {round_trip, static_cast<uint64_t>(bytes)};
}

PathSize largest_path_size(Network& network) {
  const auto kinds = kinds_of_hosts(network);
  PathSize largest;
  for (size_t to = 0; to < kinds.size(); ++to) {
    for (size_t from = 0; from <= to; ++from) {
      const PathSize size = path_size(network, {kinds[from].first, kinds[to].second});
      largest.round_trip = std::max(largest.round_trip, size.round_trip);
      largest.bandwidth_delay_bytes = std::max(largest.bandwidth_delay_bytes, size.bandwidth_delay_bytes);
    }
  }
  return largest;
}

std::optional<Duration> standalone_time(Network& network, const FlowKey& key, uint64_t bytes) {
  const uint32_t ack_bytes = network.sizes().bytes(wire::Opcode::kAcknowledge, 0);
  const bool spreads = network.balancing().reorders() && bytes > network.scenario().transport.mtu;
  Picoseconds out = kEndOfTime;
  Picoseconds back = kEndOfTime;
  const auto consider = [&](std::span<const PortId> path) {
    if (path.empty()) return;
    out = std::min(out, time_on_one_path(network, path, bytes));
    back = std::min(back, frame_time(network, path, ack_bytes));
  };
  consider(network.routes().trace(key));
  if (spreads || !network.best_paths().all_alike(key.source, key.destination)) {
    // After a failure, the paths in use may be longer ones with faster links.
    if (const auto own = network.routes().trace(key.reversed()); !own.empty()) {
      back = std::min(back, frame_time(network, own, ack_bytes));
    }
    const BestPaths::Choice& choice = network.best_paths().between(key.source, key.destination);
    for (const std::vector<PortId>& path : choice.paths) {
      consider(path);
      if (spreads && has_company(network, path, choice.rates))
        out = std::min(out, time_on_all_paths(network, path, choice.rates, bytes));
    }
  }
  return out != kEndOfTime ? std::optional(to_duration(out + back)) : std::nullopt;
}

Duration longest_overtaking(Network& network, const FlowKey& key) {
  if (!network.balancing().reorders()) return {};
  const SwitchSettings& switches = network.scenario().switches;
  const auto shared = static_cast<uint64_t>(static_cast<double>(switches.buffer_bytes) * switches.alpha /
                                            (1 + switches.alpha));
  double nanoseconds = 0;
  for (const PortId id : network.routes().trace(key)) {
    const Port& port = network.port(id);
    if (port.node != key.source) nanoseconds += port.rate.nanoseconds_for(std::min(port.queue_limit, shared));
  }
  return Duration(static_cast<int64_t>(nanoseconds));
}

}  // namespace verbena::sim
