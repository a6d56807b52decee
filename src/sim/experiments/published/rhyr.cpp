#include <algorithm>
#include <array>

#include "sim/experiments/experiment.hpp"

namespace verbena::sim {
namespace {

/// A variant's name starts with one of these.
constexpr std::array kControls{"credits", "none", "reactive", "ring"};

/// A control at one point of a grid. Each figure is the best that any of its settings gives.
struct ControlAtBest {
  ControlAtBest(const Runs& runs, const Selection& point, std::string_view control) {
    for (const Run* run : runs.select(point)) {
      if (!run->setting("variant").starts_with(control)) continue;
      goodput = std::fmax(goodput, run->metric("goodput_gbps"));
      p99 = std::fmin(p99, run->metric("latency_p99_us"));
      miss_rate = std::fmin(miss_rate, run->metric("miss_rate"));
    }
  }

  double goodput = NAN;
  double p99 = NAN;
  double miss_rate = NAN;
};

/// Of credits over another control: in throughput, and in tail latency.
std::pair<double, double> gains_of_credits(const Runs& runs, const Selection& point,
                                           std::string_view control) {
  const ControlAtBest credits(runs, point, "credits");
  const ControlAtBest other(runs, point, control);
  return {credits.goodput / other.goodput, other.p99 / credits.p99};
}

std::vector<Figure> rhyr_figures(const Runs& load) {
  const Selection overload{{"traffic.outstanding", "32MiB"}};
  const auto none = gains_of_credits(load, overload, "none");
  const auto reactive = gains_of_credits(load, overload, "reactive");
  const auto ring = gains_of_credits(load, overload, "ring");
  const Published throughput{
      "up to 1.35", 1.05, 1.5,
      "at its best setting our baseline also keeps the data in the cache and the cores busy"};
  const Published tail{"up to 1.40", 1.05, 1.55, "the baseline, the workload and the host model are our own"};
  return {
      {"miss_rate", "Lines that miss the cache with credits, under overload",
       ControlAtBest(load, overload, "credits").miss_rate},
      {"miss_rate_no_control", "The same with no control", ControlAtBest(load, overload, "none").miss_rate},
      {"throughput_gain", "Throughput with credits over that with no control, under overload", none.first},
      {"p99_gain", "The 99th percentile with no control over that with credits", none.second},
      {"light_load_throughput", "Throughput with credits over that with no control, at light load",
       gains_of_credits(load, {{"traffic.outstanding", "16KiB"}}, "none").first},
      {"throughput_gain_vs_reactive", "throughput_gain over the hostCC-like control", reactive.first,
       throughput},
      {"p99_gain_vs_reactive", "p99_gain over the hostCC-like control", reactive.second, tail},
      {"throughput_gain_vs_ring", "throughput_gain over the ShRing-like ring", ring.first, throughput},
      {"p99_gain_vs_ring", "p99_gain over the ShRing-like ring", ring.second, tail}};
}

void add_control_charts(const Runs& runs, const std::string& id, const std::string& key,
                        const std::string& label, Findings& findings) {
  const Axis x{label, true};
  Chart goodput{id + "-throughput", "Throughput against " + id, x, {"Goodput (Gb/s)"}};
  Chart p99{id + "-p99", "Tail latency against " + id, x, {"99th percentile (us)", id == "load"}};
  Chart misses{id + "-misses", "Misses against " + id, x, {"Share of the lines read"}};
  for (const char* control : kControls) {
    for (const std::string& value : runs.values(key)) {
      const ControlAtBest best(runs, {{key, value}}, control);
      goodput.add(control, magnitude(value), best.goodput);
      p99.add(control, magnitude(value), best.p99);
      misses.add(control, magnitude(value), best.miss_rate);
    }
  }
  findings.charts.insert(findings.charts.end(), {goodput, p99, misses});
}

Table gain_table(const RunsByScenario& runs) {
  Table table{"The gains of credits, with one thing changed",
              {"Change", "Throughput over none", "p99 over none", "Throughput over reactive",
               "p99 over reactive", "Throughput over ring", "p99 over ring"}};
  for (const auto& [scenario, key] :
       {std::pair{"model", "handler"}, {"senders", "channels"}, {"size", "size"}}) {
    const std::string path = std::string("traffic.") + key;
    for (const std::string& value : runs(scenario).values(path)) {
      std::vector<Cell> row{fmt::format("{} = {}", key, value)};
      for (const char* control : {"none", "reactive", "ring"}) {
        const auto [throughput, p99] = gains_of_credits(runs(scenario), {{path, value}}, control);
        row.insert(row.end(), {throughput, p99});
      }
      table.rows.push_back(row);
    }
  }
  return table;
}

Findings analyse_rhyr(const RunsByScenario& runs) {
  Findings findings{
      .figures = rhyr_figures(runs("load")),
      .tables = {gain_table(runs)},
      .notes = {
          "We know this paper only by its abstract and the code that calls it. The rules for credits, the "
          "host "
          "model, the workload and both baselines are our own, so the published gains are no target.",
          "reactive is in the manner of hostCC, and ring in the manner of ShRing. At each point and for each "
          "figure, a baseline counts with the best of its settings. A latency starts when the application "
          "submits the request, so it includes any wait for credit."}};
  add_control_charts(runs("load"), "load", "traffic.outstanding", "Bytes outstanding", findings);
  add_control_charts(runs("senders"), "senders", "traffic.channels", "Senders", findings);
  add_control_charts(runs("size"), "size", "traffic.size", "Message size (bytes)", findings);
  return findings;
}

}  // namespace

Experiment rhyr_experiment() {
  return {
      .name = "rhyr",
      .title = "RhyR: cache-aware credits",
      .paper =
          "Li et al., \"Cache-Aware I/O Rate Control for RDMA\", APNet 2025, doi:10.1145/3735358.3735376.",
      .scenarios = {"load", "senders", "size", "model"},
      .analyse = analyse_rhyr};
}

}  // namespace verbena::sim
