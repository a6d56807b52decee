#include "nic/runtime/description.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace verbena::nic::runtime {
namespace {

constexpr int kDescriptionVersion = 1;

std::string program_name() {
  std::string name = program_invocation_short_name;
  std::ranges::replace_if(
      name, [](char letter) { return letter < ' ' || letter > '~' || letter == '"' || letter == '\\'; }, '?');
  return name;
}

std::string describe_queue_pair(const engine::QueuePair& queue_pair) {
  using engine::Nic;
  static constexpr std::array kTypes = {"", "", "RC", "UC", "UD"};
  static constexpr std::array kStates = {"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};
  const engine::Attributes attributes = Nic::query(queue_pair);
  const engine::QueuePairCounters& counters = Nic::counters(queue_pair);
  const bool has_peer = attributes.path.destination != wire::Address();
  return fmt::format(
      R"({{"number": {}, "type": "{}", "state": "{}", "peer_address": "{}", "peer_number": {}, )"
      R"("sends_outstanding": {}, "bytes_sent": {}, "bytes_received": {}, "packets_resent": {}, "errors": {}}})",
      raw(Nic::number(queue_pair)), kTypes[static_cast<size_t>(Nic::spec(queue_pair).type)],
      kStates[static_cast<size_t>(attributes.state)], has_peer ? to_string(attributes.path.destination) : "",
      raw(attributes.destination_qp), Nic::sends_outstanding(queue_pair), counters.bytes_sent,
      counters.bytes_received, counters.packets_resent, counters.errors);
}

}  // namespace

void put_process_id(Options& options) {
  for (std::string* path : {&options.counters_path, &options.link.capture_path}) {
    if (const size_t mark = path->find("%p"); mark != std::string::npos)
      path->replace(mark, 2, std::to_string(getpid()));
  }
}

std::string describe_counters(const link::Port& port, const std::string& more_members) {
  return fmt::format("{{\n  \"version\": {},\n{}{}{}\n}}\n", kDescriptionVersion,
                     counter_members(port.counters(), link::counter_fields()),
                     more_members.empty() ? "" : ",\n", more_members);
}

std::string describe_counters(const link::Port& port, const engine::Nic& nic) {
  return describe_counters(port, counter_members(nic.counters(), engine::counter_fields()));
}

std::string describe_nic(const link::Config& config, const link::Port& port, engine::Nic& nic) {
  std::string queue_pairs;
  for (const engine::QueuePair* queue_pair : nic.queue_pairs()) {
    queue_pairs += (queue_pairs.empty() ? "" : ",\n") + describe_queue_pair(*queue_pair);
  }
  return describe_port(config, port, describe_counters(port, nic), queue_pairs);
}

std::string describe_port(const link::Config& config, const link::Port& port, const std::string& counters,
                          const std::string& queue_pairs) {
  static constexpr std::array kModes = {"auto", "shm", "udp"};
  return fmt::format(
      R"({{"version": {}, "pid": {}, "program": "{}", "slot": {}, "address": "{}", "link": "{}", )"
      R"("counters": {}, "queue_pairs": [{}]}})",
      kDescriptionVersion, getpid(), program_name(), port.slot(),
      to_string(port.addresses().gids().front().address), kModes[static_cast<size_t>(config.mode)], counters,
      queue_pairs);
}

}  // namespace verbena::nic::runtime
