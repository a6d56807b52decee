#include "nic/status/description.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <nlohmann/json.hpp>

namespace verbena::nic::status {
namespace {

using Json = nlohmann::ordered_json;

/// Fit to print on a terminal.
std::string program_name() {
  std::string name = program_invocation_short_name;
  std::ranges::replace_if(
      name, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  return name;
}

Json describe_queue_pair(const engine::QueuePair& queue_pair) {
  using engine::Nic;
  static constexpr std::array kTypes = {"", "", "RC", "UC", "UD"};
  static constexpr std::array kStates = {"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};
  const engine::Attributes attributes = Nic::query(queue_pair);
  const engine::QueuePairCounters& counters = Nic::counters(queue_pair);
  const bool has_peer = attributes.path.destination != wire::Address();
  return {{"number", raw(Nic::number(queue_pair))},
          {"type", kTypes[static_cast<size_t>(Nic::spec(queue_pair).type)]},
          {"state", kStates[static_cast<size_t>(attributes.state)]},
          {"peer_address", has_peer ? to_string(attributes.path.destination) : ""},
          {"peer_number", raw(attributes.destination_qp)},
          {"sends_outstanding", Nic::sends_outstanding(queue_pair)},
          {"bytes_sent", counters.bytes_sent},
          {"bytes_received", counters.bytes_received},
          {"packets_resent", counters.packets_resent},
          {"errors", counters.errors}};
}

}  // namespace

std::string to_json(const link::Port& port, const Description& description) {
  static constexpr std::array kModes = {"auto", "shm", "udp"};
  Json json = {{"version", kFormatVersion},
               {"pid", getpid()},
               {"program", program_name()},
               {"device", description.device},
               {"slot", port.slot()},
               {"address", to_string(port.addresses().gids().front().address)},
               {"link", kModes[static_cast<size_t>(description.mode)]},
               {"port_up", port.outages().is_up()},
               {"cut_from", Json::array()},
               {"counters", {{"version", kFormatVersion}}},
               {"queue_pairs", Json::array()},
               {"rdma_cm_listeners", Json::array()}};
  for (const wire::Address& peer : port.outages().cuts()) json["cut_from"].push_back(to_string(peer));
  for (const CounterValue& counter : description.counters) {
    json["counters"][std::string(counter.name)] = counter.value;
  }
  for (const engine::QueuePair* queue_pair : description.queue_pairs) {
    json["queue_pairs"].push_back(describe_queue_pair(*queue_pair));
  }
  for (const Listener& listener : description.listeners) {
    json["rdma_cm_listeners"].push_back({{"address", to_string(listener.address)}, {"port", listener.port}});
  }
  return json.dump();
}

}  // namespace verbena::nic::status
