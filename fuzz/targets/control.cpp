// Group control: a switch with real members, which also say damaged things and send damaged packets.
#include "core/multicast/rig.hpp"
#include "input.hpp"

namespace verbena::fuzz {
namespace {

using namespace multicast;

constexpr size_t kMostParties = 6;
constexpr size_t kMemoryBytes = 2048;

template <size_t... Index>
auto blank_messages(std::index_sequence<Index...> /*types*/) {
  return std::array{control::Message(std::in_place_index<Index>)...};
}

/// What a client does with a damaged stream from its switch.
void decode_all(std::span<const std::byte> bytes) {
  control::Decoder decoder;
  decoder.append(bytes);
  while (const auto message = decoder.next().value_or(std::nullopt)) {
    control::Decoder again;
    again.append(control::encode(*message));
    require(again.next().value().value().index() == message->index(), "a decoded message survives encoding");
  }
}

void speak(Input& input, Rig& rig, const Party& party) {
  static auto messages = blank_messages(std::make_index_sequence<std::variant_size_v<control::Message>>());
  std::vector<std::byte> bytes = control::encode(input.one_of(messages));
  if (input.flag()) {
    const auto more = input.take(input.below(256));
    bytes.insert(bytes.begin() + input.below(bytes.size() + 1), more.begin(), more.end());
  }
  input.patch(bytes);
  decode_all(bytes);
  rig.say(party, bytes);
}

void join(Input& input, Rig& rig) {
  if (rig.parties.size() == kMostParties) return;
  rig.join({.as_sender = input.below(3) == 0,
            .nic = {.recovery = {.mode = engine::Recovery(input.below(2)), .pool_bits = 1024}},
            .first_psn = (wire::Psn(0) - input.below(8)).value(),
            .length = kMemoryBytes,
            .answers_connect = input.below(8) != 7});
}

void write(Input& input, Rig& rig, Party& party) {
  const bool ready = engine::Nic::query(*party.queue_pair).state == engine::State::kReadyToSend;
  if (ready && engine::Nic::sends_outstanding(*party.queue_pair) < 64) {
    rig.write(party, 0, input.below(kMemoryBytes));
  }
}

}  // namespace

void run(Input& input) {
  Rig rig;
  rig.network.filter = [&](wire::Packet& packet) {
    const uint64_t fate = packet.path.destination == kSwitchAddress ? input.below(8) : 0;
    if (fate == 6) {
      packet.psn = packet.psn + static_cast<int8_t>(input.below(256));
      input.patch(std::as_writable_bytes(std::span(&packet.opcode, 1)));
      input.patch(std::as_writable_bytes(std::span(&packet.syndrome, 1)));
      input.patch(std::as_writable_bytes(std::span(&packet.remote_address, 1)));
      input.patch(std::as_writable_bytes(std::span(packet.words)));
    }
    return fate != 7;
  };
  join(input, rig);
  while (!input.empty()) {
    Party& party = input.one_of(rig.parties);
    switch (input.below(8)) {
      case 0: join(input, rig); break;
      case 1: speak(input, rig, party); break;
      case 2: rig.say(party, control::Admit{}); break;
      case 3: write(input, rig, party); break;
      case 4: rig.hang_up(party); break;
      default:
        for (int step = 0; step < 16; ++step) rig.step();
    }
  }
}

}  // namespace verbena::fuzz
