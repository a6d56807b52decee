// RoCEv2 packets: the bytes between two working engines are damaged, cut short or lengthened, then decoded.
#include "core/wire/codec.hpp"
#include "core/wire/icrc.hpp"
#include "traffic.hpp"

namespace verbena::fuzz {
namespace {

std::vector<std::byte> encode(const wire::Packet& packet) {
  std::vector<std::byte> bytes(wire::encoded_bytes(packet));
  std::copy_n(packet.payload, packet.length, wire::encode_headers(packet, bytes.data()));
  return bytes;
}

void check_decoded(const wire::Packet& packet) {
  require(wire::is_well_formed(packet), "a decoded packet is well formed");
  const std::vector<std::byte> bytes = encode(packet);
  wire::Packet again;
  require(wire::decode_packet(bytes, again) && encode(again) == bytes, "a decoded packet survives encoding");
}

void check_icrc(const wire::Path& path, std::span<std::byte> bytes, uint16_t identification) {
  wire::Icrc icrc;
  icrc.set_path(path);
  icrc.check(bytes, 0);
  icrc.seal(bytes, identification);
  require(icrc.check(bytes, 0) == identification, "the ICRC gives away the IP identification");
}

}  // namespace

void run(Input& input) {
  std::vector<std::byte> bytes;
  run_traffic(input, [&](wire::Packet& packet) {
    bytes = encode(packet);
    if (input.below(4) == 3) bytes.resize(input.below(2 * bytes.size()));
    bytes.shrink_to_fit();  // So that reading past its end is caught.
    input.patch(std::span(bytes).first(std::min<size_t>(bytes.size(), wire::kMaxHeaderBytes)));
    packet = {.path = packet.path};
    if (!wire::decode_packet(bytes, packet)) return false;
    check_decoded(packet);
    check_icrc(packet.path, bytes, packet.psn.value());
    return true;
  });
}

}  // namespace verbena::fuzz
