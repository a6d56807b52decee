#include "core/engine/unreliable/datagram.hpp"

#include <array>

#include "core/base/big_endian.hpp"
#include "core/engine/transfer.hpp"

namespace verbena::engine {
namespace {

// A receive starts with the packet's IPv6 header, or with 20 unused bytes and its IPv4 header.
using RoutingHeader = std::array<std::byte, 40>;

RoutingHeader routing_header(const wire::Packet& packet) {
  constexpr uint32_t kUdp = 17;
  constexpr uint32_t kUdpHeaderAndIcrc = 8 + 4;
  const wire::Path& path = packet.path;
  const uint32_t udp_length =
      kUdpHeaderAndIcrc + wire::info(packet.opcode).header_bytes + (packet.length + 3) / 4 * 4;
  RoutingHeader header{};
  if (!path.source.is_ipv4()) {
    store_big<4>(&header[0], 6U << 28 | uint32_t{path.traffic_class} << 20);
    store_big<4>(&header[4], udp_length << 16 | kUdp << 8 | path.hop_limit);
    std::copy(path.source.bytes.begin(), path.source.bytes.end(), &header[8]);
    std::copy(path.destination.bytes.begin(), path.destination.bytes.end(), &header[24]);
    return header;
  }
  constexpr uint32_t kDontFragment = 0x4000;
  std::array<uint32_t, 5> words{0x45U << 24 | uint32_t{path.traffic_class} << 16 | (20 + udp_length),
                                kDontFragment, uint32_t{path.hop_limit} << 24 | kUdp << 16,
                                path.source.ipv4(), path.destination.ipv4()};
  // libibverbs tells the two forms apart by this checksum.
  uint32_t sum = 0;
  for (const uint32_t word : words) sum += (word >> 16) + (word & 0xffff);
  sum = (sum >> 16) + (sum & 0xffff);
  words[2] |= ~(sum + (sum >> 16)) & 0xffff;
  for (size_t i = 0; i < words.size(); ++i) store_big<4>(&header[20 + 4 * i], words[i]);
  return header;
}

}  // namespace

void DatagramTransport::queue_next() {
  if (!alone() || !queue_pair_.has_waiting_send()) return;
  Device& device = queue_pair_.device;
  const DatagramTarget& target = queue_pair_.sends.front().datagram();
  device.tx_queues[device.host.route(queue_pair_.number, target.path, target.queue_pair).tx_queue].wake(
      *this);
}

Turn DatagramTransport::take_turn(PacketSink& sink, Time now) {
  if (!queue_pair_.has_waiting_send()) return Turn::kIdle;
  const Work& work = queue_pair_.sends.front();
  const Status status = work.status == Status::kSuccess ? send(work, sink) : work.status;
  if (status == Status::kSuccess) {
    queue_pair_.complete_send(now);
  } else {
    queue_pair_.fail_send(status, now);
  }
  queue_next();
  return Turn::kIdle;
}

Status DatagramTransport::send(const Work& work, PacketSink& sink) {
  const uint32_t mtu = queue_pair_.device.config.mtu;
  if (work.length > mtu) {
    queue_pair_.device.blame(queue_pair_.number, [&] {
      return fmt::format("a datagram of {} bytes exceeds the port's MTU, {}", work.length, mtu);
    });
    return Status::kLocalLengthError;
  }
  const DatagramTarget& target = work.datagram();
  wire::Packet packet{
      .path = target.path,
      .opcode = work.verb == Verb::kSend ? wire::Opcode::kDatagram : wire::Opcode::kDatagramImmediate,
      .solicited = (work.flags & kSolicited) != 0,
      .destination_qp = target.queue_pair,
      .psn = next_psn_,
      .mtu = mtu,
      .immediate = work.immediate,
      .queue_key = target.queue_key >> 31 != 0 ? queue_pair_.attributes.queue_key : target.queue_key,
      .source_qp = queue_pair_.number};
  if (!gather(queue_pair_, work, 0, mtu, packet) || !send_from_memory(queue_pair_, sink, packet)) {
    return Status::kLocalProtectionError;
  }
  next_psn_ = next_psn_ + 1;
  return Status::kSuccess;
}

void DatagramTransport::handle_packet(const wire::Packet& packet, Time now) {
  Device& device = queue_pair_.device;
  device.touch(queue_pair_.number);
  if (packet.queue_key != queue_pair_.attributes.queue_key) {
    ++device.counters.wrong_queue_key;
    return device.explain_drop(queue_pair_.number, [&] {
      return fmt::format("a datagram with Q_Key {:#x} was dropped: the queue pair's is {:#x}",
                         packet.queue_key, queue_pair_.attributes.queue_key);
    });
  }
  if (packet.length > device.config.mtu) {
    ++device.counters.malformed_packets;
    return;
  }
  if (queue_pair_.receives().empty()) {
    ++device.counters.dropped_without_receive;
    return device.explain_drop(queue_pair_.number,
                               [] { return "a datagram was dropped: no receive is posted"; });
  }

  const ReceiveRequest receive = queue_pair_.take_receive();
  const Domain domain = queue_pair_.receives().domain();
  const RoutingHeader header = routing_header(packet);
  Status status =
      scatter(queue_pair_, domain, receive.segments, header.size(), packet.payload, packet.length);
  if (status == Status::kSuccess)
    status = scatter(queue_pair_, domain, receive.segments, 0, header.data(), header.size());

  const bool immediate = packet.opcode == wire::Opcode::kDatagramImmediate;
  queue_pair_.counters.bytes_received += packet.length;
  queue_pair_.complete_receive(
      {.id = receive.id,
       .status = status,
       .kind = CompletionKind::kReceive,
       .flags = static_cast<uint8_t>(kWithRoutingHeader | (immediate ? kWithImmediate : 0)),
       .from_ipv4 = packet.path.source.is_ipv4(),
       .length = static_cast<uint32_t>(header.size()) + packet.length,
       .immediate = immediate ? packet.immediate : 0,
       .source_qp = packet.source_qp},
      packet.solicited, now);
  // Anyone can send a datagram that is too long, so only the program's own mistake stops the queue pair.
  if (status == Status::kLocalProtectionError) queue_pair_.fail(now);
}

}  // namespace verbena::engine
