#include "nic/link/udp/udp_link.hpp"

#include <linux/sock_diag.h>
#include <sys/epoll.h>

#include <algorithm>

#include "nic/link/udp/socket.hpp"
#include "os/clock.hpp"
#include "os/uncancellable.hpp"

namespace verbena::nic::link {
namespace {

/// The kernel charges a socket up to twice a packet's bytes and this overhead, and frees a quarter of the
/// buffer late. So three eighths of the buffer is what surely fits.
constexpr uint32_t kSocketPacketOverhead = 512;
constexpr uint64_t window_for_socket(uint64_t socket_bytes) { return socket_bytes * 3 / 8; }

constexpr uint32_t kBatchPackets = 32;
constexpr uint8_t kEcnMask = 0b11;
constexpr uint8_t kEcnCapable = 0b10;

constexpr uint32_t kStreamingDatagrams = 16;
/// One receive() in so many also looks at the other sockets; after they had a packet, so many in a row do.
constexpr uint32_t kOthersInterval = 64;
constexpr uint32_t kOthersStayWarm = 4096;

}  // namespace

UdpLink::UdpLink(const Config& config, uint8_t slot, Counters& counters, bool segmentation)
    : config_(config), slot_(slot), counters_(counters), intake_(counters), batch_(segmentation, counters) {}

Result<std::unique_ptr<UdpLink>> UdpLink::open(const Config& config, const Addresses& addresses, uint8_t slot,
                                               Notices& notices, Counters& counters) {
  auto poller = os::adopt(epoll_create1(EPOLL_CLOEXEC), "create an epoll descriptor");
  if (!poller) return failure_of(poller);
  const Gid& first = addresses.gids().front();
  auto socket = udp::open_unicast_socket(first, config);
  if (!socket) return failure_of(socket);

  const bool segmentation = config.offload && udp::knows_segmentation(socket->get());
  std::unique_ptr<UdpLink> link(new UdpLink(config, slot, counters, segmentation));
  link->poller_ = std::move(*poller);
  link->socket_bytes_ = udp::receive_buffer_bytes(socket->get());
  const auto added = link->add_endpoint(first.address, first, std::move(socket));
  if (!added) return failure_of(added);
  // Otherwise shared memory serves the host's other addresses, and their ports stay free for others. One
  // that is taken already is simply not ours.
  if (config.mode == Mode::kUdp) {
    for (const Gid& gid : addresses.gids().subspan(kPrimaryGids)) {
      (void)link->add_endpoint(gid.address, gid, udp::open_unicast_socket(gid, config));
    }
  }
  for (const auto& endpoint : link->endpoints_) {
    endpoint->steering.emplace(endpoint->socket.get(), endpoint->gid, slot, notices);
  }
  link->review_steering(os::now());
  for (const auto& endpoint : link->endpoints_) link->learn_place(*endpoint);
  return link;
}

// Until a process knows its place, its packets take two ways and overtake each other, which loses a UC
// message. So that must not wait for its thread to get a core.
void UdpLink::learn_place(Endpoint& endpoint) {
  if (!intake_.read(endpoint.socket.get(), endpoint.bound.address, MSG_PEEK)) return;
  const wire::Packet* first = intake_.next();
  if (first != nullptr && udp::Steering::is_probe(*first)) endpoint.steering->handle_probe(*first);
}

Result<> UdpLink::add_endpoint(const wire::Address& gid, const Gid& bound, Result<os::Descriptor> socket) {
  if (!socket) return failure_of(socket);
  auto endpoint = std::make_unique<Endpoint>();
  endpoint->gid = gid;
  endpoint->bound = bound;
  endpoint->socket = std::move(*socket);
  epoll_event interest{.events = EPOLLIN, .data = {.ptr = endpoint.get()}};
  if (!endpoints_.empty() &&
      epoll_ctl(poller_.get(), EPOLL_CTL_ADD, endpoint->socket.get(), &interest) != 0) {
    return os::system_failure("watch a UDP socket");
  }
  endpoints_.push_back(std::move(endpoint));
  return {};
}

engine::TxQueueConfig UdpLink::tx_queue_config(const wire::Address& /*destination*/) const {
  return {.window_bytes = window_for_socket(socket_bytes_),
          .packet_overhead = kSocketPacketOverhead,
          .batch_packets = kBatchPackets,
          .probes_after_timeout = true};
}

void UdpLink::begin(Time now) {
  review_steering(now);
  room_packets = udp::Batch::kMaxBurstPackets;
  room_bytes = udp::Batch::kMaxBurstBytes;
}

const UdpLink::Endpoint& UdpLink::endpoint_for(const wire::Path& path) const {
  if (endpoints_.size() == 1 || path.destination.is_multicast()) return *endpoints_.front();
  for (const auto& endpoint : endpoints_) {
    if (endpoint->gid == path.source) return *endpoint;
  }
  return *endpoints_.front();
}

bool UdpLink::send(const wire::Packet& packet) {
  room_packets -= std::min(room_packets, packet.count);
  room_bytes -= std::min(room_bytes, packet.length);
  if (room_bytes < wire::kMaxPayloadBytes) room_packets = 0;

  if (!wire::info(packet.opcode).is_request()) add_trailing_ack();
  if (packet.opcode != wire::Opcode::kAcknowledge || !wire::is_ack(packet.syndrome))
    return add_to_batch(packet);
  trailing_ack_ = packet;
  return true;
}

void UdpLink::add_trailing_ack() {
  if (trailing_ack_) add_to_batch(*trailing_ack_);
  trailing_ack_.reset();
}

bool UdpLink::add_to_batch(const wire::Packet& packet) {
  const Endpoint& from = endpoint_for(packet.path);
  udp::Exit exit{from.socket.get(), from.bound.interface_index, packet.path};
  exit.path.source = from.gid;
  exit.path.source_port = wire::kRocePort;
  // The ECN bits are the NIC's to set. Acknowledgements get them too, so that they can share a datagram.
  const wire::Service service = wire::service_of(packet.opcode);
  const bool controlled = service != wire::Service::kDatagram && service != wire::Service::kUnreliable &&
                          packet.opcode != wire::Opcode::kCongestionNotification;
  exit.path.traffic_class =
      (packet.path.traffic_class & ~kEcnMask) | (controlled && config_.ecn_capable ? kEcnCapable : 0);
  if (packet.path.destination.is_multicast()) [[unlikely]] {
    // Loopback would bring back a second copy of what shared memory delivers.
    if (config_.mode != Mode::kUdp && is_loopback(from.gid)) return true;
    exit.path.destination = udp::carrier_group(packet.path.destination, from.gid.is_ipv4());
  }
  if (exit.path.destination.is_ipv4() != from.gid.is_ipv4() || packet.count > udp::Batch::kMaxBurstPackets ||
      packet.length > udp::Batch::kMaxBurstBytes) [[unlikely]] {
    counters_.packets_undeliverable += packet.count;
    return true;
  }
  return batch_.add(packet, exit);
}

void UdpLink::flush() {
  add_trailing_ack();
  if (!batch_.empty()) batch_.flush();
}

void UdpLink::review_steering(Time now) {
  for (const auto& endpoint : endpoints_) {
    if (!endpoint->steering || !endpoint->steering->is_review_due(now)) continue;
    flush();
    // Probes are the link's own, and no part of the program's traffic.
    const Counters before = counters_;
    for (wire::Packet& probe : endpoint->steering->review(now)) {
      probe.path.source_port = wire::kRocePort;
      batch_.add(probe, {endpoint->socket.get(), endpoint->bound.interface_index, probe.path});
    }
    flush();
    counters_ = before;
  }
}

bool UdpLink::receive(Receiver& receiver) {
  // A lone message goes to the program at once. A stream is read in batches, which need fewer ACKs.
  streaming_ = drain(*endpoints_.front(), receiver, streaming_ ? kStreamingDatagrams : 1);
  if (endpoints_.size() == 1) return streaming_;
  if (++receives_since_others_ > kOthersStayWarm && receives_since_others_ % kOthersInterval != 0)
    return streaming_;
  if (!drain_others(receiver)) return streaming_;
  receives_since_others_ = 0;
  return true;
}

bool UdpLink::drain(Endpoint& endpoint, Receiver& receiver, uint32_t most_datagrams) {
  uint32_t datagrams = 0;
  bool strays = false;
  for (; datagrams < most_datagrams && intake_.read(endpoint.socket.get(), endpoint.bound.address);
       ++datagrams) {
    while (wire::Packet* packet = intake_.next()) {
      if (!endpoint.steering) {
        packet->path.destination = endpoint.gid;
      } else if (udp::Steering::is_probe(*packet)) {
        endpoint.steering->handle_probe(*packet);
        continue;
      } else if (const uint8_t slot = udp::addressed_slot(*packet); slot != slot_) {
        strays |= slot != 0;
      }
      receiver.handle_batch({&*packet, 1});
    }
  }
  if (strays) {
    endpoint.steering->handle_stray();
    review_steering(os::now());
  }
  return datagrams > 0;
}

bool UdpLink::drain_others(Receiver& receiver) {
  std::array<epoll_event, 8> events;
  const int ready = os::ready_events(poller_.get(), events);
  bool found = false;
  for (const epoll_event& event : std::span(events).first(std::max(ready, 0))) {
    found |= drain(*static_cast<Endpoint*>(event.data.ptr), receiver, kStreamingDatagrams);
  }
  return found;
}

uint32_t UdpLink::overruns() const {
  uint32_t drops = 0;
  for (const auto& endpoint : endpoints_) {
    std::array<uint32_t, SK_MEMINFO_VARS> memory{};
    socklen_t size = sizeof memory;
    getsockopt(endpoint->socket.get(), SOL_SOCKET, SO_MEMINFO, memory.data(), &size);
    drops += memory[SK_MEMINFO_DROPS];
  }
  return drops;
}

Result<> UdpLink::join(const wire::Address& group) {
  const Gid& own = endpoints_.front()->bound;
  const Gid carrier{udp::carrier_group(group, own.address.is_ipv4()), own.interface_index};
  return add_endpoint(group, carrier, udp::open_group_socket(carrier, config_));
}

void UdpLink::leave(const wire::Address& group) {
  const auto found = std::ranges::find_if(endpoints_, [&](const auto& each) { return each->gid == group; });
  if (found == endpoints_.end() || (*found)->steering) return;
  epoll_ctl(poller_.get(), EPOLL_CTL_DEL, (*found)->socket.get(), nullptr);
  endpoints_.erase(found);
}

void UdpLink::abandon() {
  for (const auto& endpoint : endpoints_) {
    if (endpoint->steering) endpoint->steering->abandon();
  }
}

}  // namespace verbena::nic::link
