#include "tools/stat/sampler.hpp"

#include <algorithm>

#include "nic/link/rendezvous.hpp"
#include "os/clock.hpp"

namespace verbena::tools {
namespace {

std::map<uint8_t, Snapshot> take_snapshots() {
  std::map<uint8_t, Snapshot> snapshots;
  for (const uint8_t slot : nic::link::live_slots()) {
    StatJson process = ask_process(slot);
    snapshots[slot] = {os::now(), std::move(process)};
  }
  return snapshots;
}

/// What is new since the first look has counted from 0.
StatJson rates_between(const StatJson& before, const StatJson& after, double seconds) {
  StatJson rates = StatJson::object();
  for (const std::string name :
       {"bytes_sent", "bytes_received", "packets_sent", "packets_received", "packets_resent"}) {
    if (!after.contains(name)) continue;
    const uint64_t grown = count_of(after, name) - std::min(count_of(after, name), count_of(before, name));
    rates[name] = static_cast<uint64_t>(static_cast<double>(grown) / seconds);
  }
  return rates;
}

StatJson with_rates(Snapshot before, const Snapshot& after) {
  StatJson process = after.process;
  if (process.contains("error")) return process;
  if (before.process["pid"] != process["pid"]) before.process = StatJson::object();
  const double seconds = std::chrono::duration<double>(after.time - before.time).count();
  process["per_second"] = rates_between(before.process["counters"], process["counters"], seconds);
  std::map<uint64_t, StatJson> earlier;
  for (StatJson& queue_pair : before.process["queue_pairs"]) {
    earlier[count_of(queue_pair, "number")].swap(queue_pair);
  }
  for (StatJson& queue_pair : process["queue_pairs"]) {
    queue_pair["per_second"] = rates_between(earlier[count_of(queue_pair, "number")], queue_pair, seconds);
  }
  return process;
}

}  // namespace

StatJson ask_process(uint8_t slot) {
  const auto text = nic::link::describe_process(slot);
  if (!text) return {{"slot", slot}, {"error", text.error().message}};
  StatJson process = StatJson::parse(*text, nullptr, false);
  if (process.is_object() && process.contains("pid") && process.contains("counters")) return process;
  return {{"slot", slot}, {"error", "it gives no description"}};
}

uint64_t count_of(const StatJson& object, const std::string& name) {
  return object.is_object() ? object.value(name, uint64_t{0}) : 0;
}

Sampler::Sampler() : last_began_(os::now()), last_(take_snapshots()) {}

StatJson Sampler::sample() {
  const Snapshot absent{std::exchange(last_began_, os::now()), StatJson::object()};
  const auto before = std::exchange(last_, take_snapshots());
  StatJson processes = StatJson::array();
  for (const auto& [slot, snapshot] : last_) {
    processes.push_back(with_rates(before.contains(slot) ? before.at(slot) : absent, snapshot));
  }
  return processes;
}

}  // namespace verbena::tools
