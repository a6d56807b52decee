#include "sim/host/transport.hpp"

#include "core/engine/features.hpp"
#include "core/wire/timeout.hpp"

namespace verbena::sim {
namespace {

uint8_t timeout_exponent(Duration timeout) {
  if (timeout == Duration(0)) return 0;
  uint8_t exponent = 1;
  while (exponent < 31 && wire::timeout_duration(exponent) < timeout) ++exponent;
  return exponent;
}

}  // namespace

engine::NicConfig Transport::nic_config(NodeId host) {
  const HostSettings& settings = settings_of(scenario_, host);
  engine::NicConfig config = settings.nic;
  config.mtu = scenario_.transport.mtu;
  config.seed = mix(scenario_.seed) + host;
  // The upper half of the numbers is for programs.
  if (!scenario_.programs.entries.empty()) config.qpn_count /= 2;
  config.report_touches = settings.context_cache != 0;
  if (settings.context_cache != 0) config.context_cache = settings.context_cache;
  if (config.recovery.mode == engine::Recovery::kIrn && config.recovery.irn.window_bytes == 0)
    config.recovery.irn.window_bytes = largest_path().bandwidth_delay_bytes;
  return config;
}

engine::Attributes Transport::attributes(NodeId host, const Peer& peer) const {
  constexpr uint8_t kEcnCapable = 0b10;
  constexpr uint8_t kTenMicroseconds = 1;
  constexpr uint8_t kReadDepth = 16;  // A ConnectX NIC's.
  const TransportSettings& transport = scenario_.transport;
  return {.timeout = timeout_exponent(transport.timeout),
          .retry_count = transport.retry_count,
          .min_rnr_timer = kTenMicroseconds,
          .initiator_depth = kReadDepth,
          .responder_resources = kReadDepth,
          .access = engine::kRemoteWrite | engine::kRemoteRead | engine::kRemoteAtomic,
          .mtu = transport.mtu,
          .destination_qp = peer.queue_pair,
          .receive_psn = peer.receive_psn,
          .send_psn = peer.send_psn,
          .path = {.source = address_of(host),
                   .destination = address_of(peer.node),
                   .source_port = peer.source_port,
                   .traffic_class = static_cast<uint8_t>(peer.priority << 5 | kEcnCapable)}};
}

uint32_t Transport::features(const Peer& peer) const {
  if (peer.features) return *peer.features;
  if (!scenario_.topology.is_host(peer.node)) return 0;
  const engine::NicConfig& config = settings_of(scenario_, peer.node).nic;
  return engine::offered_features(config, config.stateless != engine::StatelessMode::kOff);
}

engine::congestion::Context Transport::context(const engine::congestion::Config& config, const FlowKey& key,
                                               Rate line_rate) {
  const engine::congestion::Needs& needs = config.control().needs;
  const TransportSettings& transport = scenario_.transport;
  engine::congestion::Context context{
      .line_rate = line_rate,
      .window_bytes = window_bytes(needs, key),
      .mtu = transport.mtu,
      .packet_overhead = network_.sizes().overhead(wire::Opcode::kWriteMiddle) + scenario_.framing.gap_bytes,
      .whole_nanoseconds = scenario_.quirks.whole_nanoseconds,
      .trimming = scenario_.switches.trim,
      .peer_grants = scenario_.topology.is_host(key.destination)};
  if (needs.base_round_trip) {
    const PathSize size = transport.path_round_trip ? path_size(network_, key) : largest_path();
    context.base_round_trip = std::max(size.round_trip, Duration(1));
  }
  return context;
}

const PathSize& Transport::largest_path() {
  if (!largest_path_) largest_path_ = largest_path_size(network_);
  return *largest_path_;
}

uint64_t Transport::window_bytes(const engine::congestion::Needs& needs, const FlowKey& key) {
  const TransportSettings& transport = scenario_.transport;
  switch (transport.window) {
    case Window::kAuto: return needs.window ? largest_path().bandwidth_delay_bytes : 0;
    case Window::kLargestBdp: return largest_path().bandwidth_delay_bytes;
    case Window::kPathBdp: return path_size(network_, key).bandwidth_delay_bytes;
    case Window::kFixed: return transport.window_bytes;
    case Window::kNone: break;
  }
  return 0;
}

}  // namespace verbena::sim
