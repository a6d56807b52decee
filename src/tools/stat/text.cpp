#include "tools/stat/text.hpp"

#include <algorithm>
#include <span>

#include "core/base/units.hpp"

namespace verbena::tools {
namespace {

constexpr size_t kQueuePairsShown = 16;

std::string bit_rate(const StatJson& owner, const std::string& name) {
  return format_rate({8 * count_of(owner["per_second"], name)});
}

void print_queue_pairs(const StatJson& listed) {
  std::vector<StatJson> queue_pairs(listed.begin(), listed.end());
  if (queue_pairs.empty()) return;
  std::ranges::stable_sort(queue_pairs, std::greater(), [](const StatJson& each) {
    return count_of(each["per_second"], "bytes_sent") + count_of(each["per_second"], "bytes_received");
  });
  constexpr std::string_view kColumns = "  {:<9}{:<5}{:<6}{:<26}{:>11}{:>11}{:>9}{:>9}{:>8}\n";
  fmt::print(kColumns, "QP", "TYPE", "STATE", "PEER", "OUT", "IN", "PENDING", "RESENT", "ERRORS");
  for (const StatJson& each : std::span(queue_pairs).first(std::min(queue_pairs.size(), kQueuePairsShown))) {
    const std::string address = each.value("peer_address", "");
    fmt::print(kColumns, fmt::format("{:#08x}", count_of(each, "number")), each.value("type", ""),
               each.value("state", ""),
               address.empty() ? "-" : fmt::format("{} {:#08x}", address, count_of(each, "peer_number")),
               bit_rate(each, "bytes_sent"), bit_rate(each, "bytes_received"),
               count_of(each, "sends_outstanding"), count_of(each, "packets_resent"),
               count_of(each, "errors"));
  }
  if (queue_pairs.size() > kQueuePairsShown) {
    fmt::print("  and {} quieter ones, which --json lists\n", queue_pairs.size() - kQueuePairsShown);
  }
}

}  // namespace

void print_process(const StatJson& process) {
  if (process.contains("error")) {
    fmt::print("slot {}: {}\n", count_of(process, "slot"), process.value("error", ""));
    return;
  }
  fmt::print("{} (pid {}) at {}, link {}, device {}{}\n", process.value("program", ""),
             count_of(process, "pid"), process.value("address", ""), process.value("link", ""),
             process.value("device", ""), process.value("port_up", true) ? "" : ", port down");
  for (const StatJson& peer : process.value("cut_from", StatJson::array())) {
    fmt::print("  cut from {}\n", peer.get<std::string>());
  }
  fmt::print("  out {} ({} packets/s), in {} ({} packets/s)\n ", bit_rate(process, "bytes_sent"),
             count_of(process["per_second"], "packets_sent"), bit_rate(process, "bytes_received"),
             count_of(process["per_second"], "packets_received"));
  const StatJson& counters = process["counters"];
  for (const char* name : {"packets_resent", "timeouts", "completion_errors"}) {
    fmt::print(" {}={}", name, count_of(counters, name));
  }
  for (const char* name : {"rnr_naks_received", "access_errors", "invalid_requests", "malformed_packets",
                           "unknown_queue_pair", "wrong_queue_key", "dropped_without_receive", "icrc_errors",
                           "undecodable_packets", "packets_undeliverable", "packets_refused"}) {
    if (count_of(counters, name) != 0) fmt::print(" {}={}", name, count_of(counters, name));
  }
  fmt::print("\n");
  for (const StatJson& listener : process.value("rdma_cm_listeners", StatJson::array())) {
    fmt::print("  listens on {}, rdma_cm port {}\n", listener.value("address", ""),
               count_of(listener, "port"));
  }
  print_queue_pairs(process["queue_pairs"]);
}

}  // namespace verbena::tools
