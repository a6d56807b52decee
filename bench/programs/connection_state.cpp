// The memory of a server engine with N connections, each of which has carried a WRITE.
// Usage: connection_state N stateful|stateless

#include <malloc.h>

#include <string_view>

#include "core/engine/completion_queue.hpp"
#include "core/engine/nic.hpp"

namespace {

using namespace verbena;
using namespace verbena::engine;

struct End final : Host, PacketSink {
  End(uint32_t ipv4, const NicConfig& config)
      : address(wire::Address::from_ipv4(ipv4)), nic(std::make_unique<Nic>(config, *this)) {}

  Route route(Qpn, const wire::Path&, Qpn) override { return {}; }
  bool send(const wire::Packet& packet) override {
    peer->nic->handle_packet(packet, {});
    return true;
  }

  QueuePair& add_queue_pair() {
    return **nic->create_queue_pair(
        {.send_completions = &completions, .receive_completions = &completions, .send_capacity = 1});
  }
  void connect(QueuePair& own, const QueuePair& other) {
    nic->connect(
        own, {.access = kRemoteWrite, .destination_qp = Nic::number(other), .path = {address, peer->address}},
        {});
  }
  bool transmit() {
    const bool busy = nic->has_packets({});
    room_packets = 1;
    nic->transmit({}, *this, {});
    return busy;
  }

  wire::Address address;
  CompletionQueue completions{1};
  std::unique_ptr<Nic> nic;
  End* peer = nullptr;
};

size_t heap_bytes() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

}  // namespace

int main(int count, char** arguments) try {
  if (count != 3) throw std::runtime_error("usage: connection_state N stateful|stateless");
  const uint64_t connections = std::stoul(arguments[1]);
  const bool stateless = arguments[2] == std::string_view("stateless");
  End client(1, {});
  End server(2, {.stateless = stateless ? StatelessMode::kOn : StatelessMode::kOff});
  client.peer = &server;
  server.peer = &client;
  const Segment source{0, 8, *client.nic->register_region({.length = 8})};
  const Key target = *server.nic->register_region({.access = kLocalWrite | kRemoteWrite, .length = 8});

  for (uint64_t i = 0; i < connections; ++i) {
    QueuePair& near = client.add_queue_pair();
    QueuePair& far = server.add_queue_pair();
    client.connect(near, far);
    server.connect(far, near);
    client.nic->post_send(near, {.verb = Verb::kWrite, .segments = {&source, 1}, .remote_key = target}, {});
    while (client.transmit() || server.transmit()) {
    }
  }
  if (client.nic->counters().requests_completed != connections ||
      server.nic->counters().stateless_connections != (stateless ? connections : 0)) {
    throw std::runtime_error("the connections did not work as asked");
  }

  const size_t nic_bytes = server.nic->connection_state_bytes();
  const size_t before = heap_bytes();
  server.nic.reset();
  fmt::print("{{\"nic_kib\": {}, \"all_kib\": {}}}\n", nic_bytes / 1024.0, (before - heap_bytes()) / 1024.0);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
