#include "sim/fabric/link_tap.hpp"
#include <algorithm>
#include "core/base/big_endian.hpp"
#include "core/wire/pcap.hpp"
#include "sim/fabric/routes.hpp"

namespace verbena::sim {
namespace {

/// IEEE 802.1Qbb, for one priority. A pause here lasts until it is lifted, so it has the longest time.
void append_pause(std::string& file, Duration time, NodeId sender, Frame frame) {
  constexpr uint32_t kSmallestFrame = 60;
  const auto bytes = wire::append_pcap_frame(file, time, kSmallestFrame);
  store_big<6>(bytes.data(), 0x0180c2000001);
  store_big<6>(&bytes[6], uint64_t{0x0200} << 32 | ipv4_of(sender));
  store_big<4>(&bytes[12], 0x88080101);
  store_big<2>(&bytes[16], only(frame.priority));
  store_big<2>(&bytes[18 + 2 * frame.priority], (frame.flags & Frame::kPause) != 0 ? 0xffff : 0);
}

wire::Packet as_on_the_wire(Frame frame) {
  constexpr uint8_t kCongestionExperienced = 0b11;
  wire::Packet packet = frame.buffer->packet;
  packet.path.source_port = key_of(*frame.buffer).source_port;
  if ((frame.flags & Frame::kMarked) != 0) packet.path.traffic_class |= kCongestionExperienced;
  if (packet.trimmed) packet.length = 0;
  return packet;
}

}  // namespace

LinkTap::LinkTap(const LinkCapture& capture, std::span<Port> ports, const Scheduler& scheduler)
    : capture_(capture), scheduler_(scheduler) {
  for (Port& port : ports)
    port.tapped = std::minmax(port.node, port.peer) == std::minmax(capture.a, capture.b);
  capture.write(wire::pcap_file_header());
}

void LinkTap::record(const Port& port, Frame frame, Picoseconds start) {
  write_before(scheduler_.now());
  std::string& record = waiting_.emplace(start, "")->second;
  if (frame.buffer == nullptr) return append_pause(record, to_duration(start), port.node, frame);
  wire::append_pcap_packet(
      record, to_duration(start), as_on_the_wire(frame), icrc_,
      [](std::byte* to, const std::byte* from, size_t bytes) { std::copy_n(from, bytes, to); });
}

void LinkTap::write_before(Picoseconds time) {
  for (; !waiting_.empty() && waiting_.begin()->first < time; waiting_.erase(waiting_.begin())) {
    capture_.write(waiting_.begin()->second);
  }
}

}  // namespace verbena::sim
