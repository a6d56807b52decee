#include "rig.hpp"

#include <gtest/gtest.h>

namespace verbena::multicast {

using namespace std::chrono_literals;

std::string Party::dismissal() const {
  const auto notices = all<control::Leave>();
  return notices.empty() ? "" : notices.back().reason;
}

Rig::Rig(uint64_t seed, const SwitchConfig& config) : network(seed), device(config, *this), random_(seed, 2) {
  network.tap = [this](const wire::Packet& packet) {
    if (packet.path.destination == kSwitchAddress) joiner_.add(packet);
  };
}

// The queue pairs go before the completion queues that they use.
Rig::~Rig() {
  for (Party& party : parties) party.node->nic.destroy_queue_pair(*party.queue_pair, network.now());
}

Party& Rig::join(const PartySpec& spec) {
  Party& party = parties.emplace_back();
  party.spec = spec;
  party.id = ClientId(parties.size() - 1);
  party.node = &network.add_node(spec.nic);
  party.memory.resize(spec.length);
  if (spec.as_sender) fill_random(party.memory);
  engine::Nic& nic = party.node->nic;
  party.key = nic.register_region({.access = engine::kLocalWrite | engine::kRemoteWrite,
                                   .address = spec.address,
                                   .length = spec.length,
                                   .location = reinterpret_cast<uintptr_t>(party.memory.data())})
                  .value();
  party.queue_pair = nic.create_queue_pair({.send_completions = &party.completions,
                                            .receive_completions = &party.completions,
                                            .send_capacity = 1024,
                                            .receive_capacity = 1024,
                                            .signal_all = true})
                         .value();
  device.handle_connect(party.id, {kSwitchAddress, party.node->address}, network.now());
  deliver_control();
  return party;
}

void Rig::say(const Party& party, std::span<const std::byte> bytes) {
  device.handle_control(party.id, bytes, network.now());
  deliver_control();
}

void Rig::hang_up(const Party& party) {
  device.handle_disconnect(party.id);
  deliver_control();
}

void Rig::send_control(ClientId client, std::span<const std::byte> bytes) {
  parties[static_cast<size_t>(client)].decoder.append(bytes);
  unread_.push_back(client);
}

void Rig::deliver_control() {
  while (!unread_.empty()) {
    Party& party = parties[static_cast<size_t>(unread_.front())];
    unread_.pop_front();
    party.heard.push_back(party.decoder.next().value().value());
    answer(party, control::Message(party.heard.back()));
  }
}

void Rig::answer(Party& party, const control::Message& message) {
  const PartySpec& spec = party.spec;
  if (const auto* challenge = std::get_if<control::Challenge>(&message)) {
    control::Join request{.as_sender = spec.as_sender,
                          .group = spec.group,
                          .name = fmt::format("party {}", static_cast<int>(party.id)),
                          .queue_pair = engine::Nic::number(*party.queue_pair),
                          .first_psn = spec.first_psn,
                          .mtu = spec.mtu,
                          .address = spec.address,
                          .length = spec.length,
                          .key = party.key};
    request.proof = control::prove(spec.secret, false, challenge->nonce, request);
    say(party, request);
  } else if (const auto* connect = std::get_if<control::Connect>(&message); connect && spec.answers_connect) {
    const engine::Attributes attributes{.timeout = spec.timeout,
                                        .min_rnr_timer = 5,
                                        .access = engine::kRemoteWrite,
                                        .mtu = connect->mtu,
                                        .destination_qp = connect->queue_pair,
                                        .receive_psn = wire::Psn(spec.first_psn),
                                        .send_psn = wire::Psn(spec.first_psn),
                                        .path = {party.node->address, kSwitchAddress}};
    ASSERT_TRUE(party.node->nic.connect(*party.queue_pair, attributes, network.now()));
    say(party, control::Ready{});
  }
}

void Rig::write(Party& sender, uint64_t offset, uint32_t length, std::optional<uint32_t> immediate) {
  post(sender,
       {.verb = immediate ? engine::Verb::kWriteImmediate : engine::Verb::kWrite,
        .immediate = immediate.value_or(0),
        .remote_address = offset,
        .remote_key = sender.all<control::Connect>().at(0).key},
       offset, length);
}

void Rig::post(Party& sender, engine::SendRequest request, uint64_t offset, uint32_t length) {
  const engine::Segment source{sender.spec.address + offset, length, sender.key};
  request.segments = {&source, 1};
  ASSERT_TRUE(sender.node->nic.post_send(*sender.queue_pair, request, network.now()));
}

void Rig::post_receive(Party& member) {
  ASSERT_TRUE(member.node->nic.post_receive(*member.queue_pair, {}, network.now()));
}

void Rig::step() {
  if (!network.step(network.now() + 1ms)) network.run_for(1ms);
  joiner_.flush();
  device.handle_timers(network.now());
  deliver_control();
}

void Rig::run_for(Duration duration) {
  for (const Time end = network.now() + duration; network.now() < end;) step();
}

void Rig::send(const wire::Packet& packet, uint32_t /*port*/) {
  wire::Packet copy = packet;
  if (!tamper || tamper(copy)) network.inject(copy);
}

void Rig::fill_random(std::span<std::byte> bytes) {
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random_.next());
}

}  // namespace verbena::multicast
