// The traffic patterns that the simulator has built in.

#include "sim/input/size_file.hpp"
#include "sim/input/traffic_kind.hpp"

namespace verbena::sim {
namespace {

/// Runs `read_keys`, and lays any fault in the pattern at its key.
template <typename Pattern>
Traffic checked_pattern(Section& entry, const Loader& loader, Pattern& pattern,
                        const std::function<void()>& read_keys) {
  entry.read_checked(
      [&] {
        read_keys();
        read_start_and_priority(entry, pattern);
      },
      [&] { return validate(loader.topology(), pattern); });
  return pattern;
}

Traffic read_one_flow(Section& entry, const Loader& loader) {
  Flow flow;
  entry.require({"source", "destination", "size"});
  entry.read_checked(
      [&] {
        entry.host("source", flow.source, loader.topology());
        entry.host("destination", flow.destination, loader.topology());
        entry.size("size", flow.bytes);
        read_start_and_priority(entry, flow);
      },
      [&] { return check_flow(loader.topology(), flow); });
  size_t count = 1;
  entry.count("count", count, 1, 50'000);
  return FlowList{std::vector(count, flow)};
}

Traffic read_listed_flows(Section& entry, const Loader& loader) {
  entry.require({"file"});
  return loader.read_flow_file(entry, "file");
}

void read_sizes(Section& entry, const Loader& loader, std::vector<SizePoint>& sizes) {
  if (entry.has("size") == entry.has("size_file")) {
    entry.complain("size", "give either 'size' or 'size_file', a file of rows 'bytes share'");
  }
  if (uint64_t bytes = 0; entry.size("size", bytes, 1, kMaxFlowBytes)) sizes = {{bytes, 1}};
  std::optional<uint64_t> unit;
  if (entry.size("size_unit", unit, 1, kMaxFlowBytes) && entry.has("size"))
    entry.complain("size_unit", "it goes with 'size_file'");
  loader.read_file(entry, "size_file", sizes,
                   [&](const Text& text) { return parse_flow_sizes(text, unit, loader.input.warnings); });
}

/// A bare 50 is far more likely to mean 50% than 50 times the links' rate, so overload needs the sign.
Result<double> parse_load(std::string_view text) {
  if (!text.ends_with('%')) return parse_fraction(text);
  return parse_number(text.substr(0, text.size() - 1)).map([](double percent) { return percent / 100; });
}

Traffic read_poisson(Section& entry, const Loader& loader) {
  Poisson traffic;
  entry.require({"load"});
  read_sizes(entry, loader, traffic.sizes);
  return checked_pattern(entry, loader, traffic, [&] {
    entry.count("count", traffic.count, 1, kMaxFlows);
    entry.duration("duration", traffic.duration);
    entry.hosts("sources", traffic.sources, loader.topology());
    entry.hosts("destinations", traffic.destinations, loader.topology());
    entry.read("load", traffic.load, parse_load);
  });
}

Traffic read_incast(Section& entry, const Loader& loader) {
  Incast traffic{.destination = loader.topology().hosts().front()};
  entry.require({"size"});
  entry.size("size", traffic.bytes, 1, kMaxFlowBytes);
  return checked_pattern(entry, loader, traffic, [&] {
    entry.host("destination", traffic.destination, loader.topology());
    entry.hosts("sources", traffic.sources, loader.topology());
    entry.duration("stagger", traffic.stagger);
  });
}

template <typename Pattern>
Traffic read_collective(Section& entry, const Loader& loader) {
  Pattern traffic;
  entry.require({"size"});
  entry.size("size", traffic.bytes, 1, kMaxFlowBytes);
  return checked_pattern(entry, loader, traffic,
                         [&] { entry.hosts("hosts", traffic.hosts, loader.topology()); });
}

Traffic read_closed_loop(Section& entry, const Loader& loader) {
  ClosedLoop traffic{.server = loader.topology().hosts().front()};
  return checked_pattern(entry, loader, traffic, [&] {
    entry.host("server", traffic.server, loader.topology());
    entry.hosts("client_hosts", traffic.client_hosts, loader.topology());
    entry.count("clients", traffic.clients, 1);
    entry.count("outstanding", traffic.outstanding);
    entry.choice("request", traffic.kind,
                 {{"write", RequestKind::kWrite}, {"read", RequestKind::kRead}, {"rpc", RequestKind::kRpc}});
    entry.size("request_size", traffic.request_bytes);
    entry.size("reply_size", traffic.reply_bytes);
    read_own_warm_up(entry, loader, traffic);
    entry.duration("duration", traffic.duration);
  });
}

}  // namespace

std::vector<TrafficKind> basic_traffic() {
  return {{"flow", read_one_flow},
          {"file", read_listed_flows},
          {"poisson", read_poisson},
          {"incast", read_incast},
          {"permutation", read_collective<Permutation>},
          {"all-to-all", read_collective<AllToAll>},
          {"closed-loop", read_closed_loop}};
}

}  // namespace verbena::sim
