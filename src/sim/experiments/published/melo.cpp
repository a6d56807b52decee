#include <algorithm>

#include "core/engine/recovery/block_pool.hpp"
#include "core/engine/recovery/footprint.hpp"
#include "sim/experiments/experiment.hpp"

namespace verbena::sim {
namespace {

constexpr const char* kLossKey = "link_override.loss";
constexpr const char* kLoadKey = "traffic.load";
constexpr const char* kConnectionsKey = "traffic.count";
constexpr uint32_t kCachedConnections = 300;
constexpr const char* kBaselinesTimers = "go-back-N depends on its timers, which the paper does not give";
constexpr const char* kSlowRepair =
    "a resend that is lost again waits for a timer, which the paper does not give";
constexpr const char* kShortTimers = "-short-timers";

/// What the variants with that ending set.
std::string short_timers(const std::string& variant) {
  return std::string(variant == "go-back-n" ? "host.nak_interval = 500us, " : "") + "transport.timeout = 1ms";
}

/// Of the same flow's goodput without loss.
double goodput_share(const Runs& runs, const std::string& variant, const std::string& loss) {
  return runs.metric({{"variant", variant}, {kLossKey, loss}}, "flow_goodput_gbps") /
         runs.metric({{"variant", variant}, {kLossKey, "0"}}, "flow_goodput_gbps");
}

void add_loss_findings(const Runs& runs, Findings& findings) {
  Chart& chart = findings.charts.emplace_back(Chart{
      "goodput", "One flow's goodput under loss", {"Loss (%)", true}, {"Share of the goodput without loss"}});
  for (const std::string& variant : runs.values("variant")) {
    for (const std::string& loss : runs.values(kLossKey)) {
      if (magnitude(loss) > 0) chart.add(variant, 100 * magnitude(loss), goodput_share(runs, variant, loss));
    }
  }
  const auto add = [&](const std::string& variant, const std::string& percent,
                       const std::optional<Published>& published) {
    std::string id = fmt::format("{}_goodput_loss_{}pct", variant, percent);
    std::ranges::replace(id, '-', '_');
    const double share = goodput_share(runs, variant, percent + "%");
    findings.figures.push_back(
        {id, fmt::format("Share of the lossless goodput: {} at {}% loss", variant, percent), share,
         published});
    if (variant != "melo-paper" && variant != "go-back-n") return;
    findings.figures.push_back({id + "_short_timers", "The same with short timers",
                                goodput_share(runs, variant + kShortTimers, percent + "%"), published,
                                OtherSettings{short_timers(variant), share}});
  };
  for (const char* variant : {"selective", "melo-paper"}) {
    add(variant, "0.1", Published{"0.999", 0.99, 1.01, kSlowRepair});
    add(variant, "1", Published{"0.990", 0.98, 1.01, kSlowRepair});
  }
  add("go-back-n", "0.1", about(0.456, kBaselinesTimers));
  add("go-back-n", "1", about(0.07, kBaselinesTimers));
  add("irn", "0.1", std::nullopt);
  add("irn", "1", std::nullopt);
}

/// NaN if a flow did not finish, since leaving the slowest flows out would flatter the tail.
double tail_time(const Runs& runs, const std::string& variant, const std::string& load) {
  const Selection point{{"variant", variant}, {kLoadKey, load}};
  return runs.metric(point, "flows_unfinished") == 0 ? runs.metric(point, "fct_p99_us") : NAN;
}

/// The least and the most, over the loads, by which `variant` divides go-back-N's tail.
std::pair<double, double> tail_gains(const Runs& runs, const std::string& variant,
                                     const std::string& baseline = "go-back-n") {
  std::vector<double> gains;
  for (const std::string& load : runs.values(kLoadKey)) {
    gains.push_back(tail_time(runs, baseline, load) / tail_time(runs, variant, load));
    if (std::isnan(gains.back())) return {NAN, NAN};
  }
  return {std::ranges::min(gains), std::ranges::max(gains)};
}

void add_load_findings(const Runs& runs, Findings& findings) {
  Chart tail{"p99-fct", "99th percentile of completion time, with one lossy spine", {"Load"}, {"Time (ms)"}};
  Chart mean{"mean-fct", "Mean completion time, with one lossy spine", {"Load"}, {"Time (ms)"}};
  runs.plot(tail, "variant", kLoadKey, "fct_p99_us", 1e-3);
  runs.plot(mean, "variant", kLoadKey, "fct_mean_us", 1e-3);
  findings.charts.insert(findings.charts.end(), {tail, mean});

  const auto [least, most] = tail_gains(runs, "selective");
  const std::string tuned = std::string("go-back-n") + kShortTimers;
  const auto [tuned_least, tuned_most] = tail_gains(runs, "selective", tuned);
  const std::string gain = "Go-back-N's 99th percentile of completion time over that of ";
  findings.figures.insert(
      findings.figures.end(),
      {{"p99_fct_gain_min", gain + "selective, at the load where this is least", least,
        about(2.11, kBaselinesTimers)},
       {"p99_fct_gain_max", "The same where it is most", most, about(3.11, kBaselinesTimers)},
       {"p99_fct_gain_min_short_timers", "The least against go-back-N with short timers", tuned_least,
        about(2.11, kBaselinesTimers), OtherSettings{short_timers("go-back-n"), least}},
       {"p99_fct_gain_max_short_timers", "The most against it", tuned_most, about(3.11, kBaselinesTimers),
        OtherSettings{short_timers("go-back-n"), most}},
       {"melo_paper_p99_fct_gain_min", gain + "melo-paper, at the load where this is least",
        tail_gains(runs, "melo-paper").first, about(2.11, kBaselinesTimers)}});
}

/// A host here only sends or only receives, so its peak is that of one pool.
double pool_share(const Runs& runs, const std::string& loss, const std::string& connections) {
  const std::vector<const Run*> selected = runs.select({{kLossKey, loss}, {kConnectionsKey, connections}});
  double peak = NAN;
  for (const Run* run : selected) {
    const uint64_t bits = run->results.engine.pool_blocks_peak * engine::BlockPool::kBlockBits;
    peak = std::fmax(peak, static_cast<double>(bits) / run->scenario.hosts.nic.recovery.pool_bits);
  }
  return peak;
}

void add_pool_findings(const Runs& runs, Findings& findings) {
  Chart& chart = findings.charts.emplace_back(Chart{
      "pool", "Peak use of the pool, with a round trip of 200 us", {"Connections"}, {"Share of the pool"}});
  for (const std::string& loss : runs.values(kLossKey)) {
    for (const std::string& connections : runs.values(kConnectionsKey)) {
      chart.add(loss + " loss", magnitude(connections), pool_share(runs, loss, connections));
    }
  }
  engine::RecoveryConfig config = runs.all.front().scenario.hosts.nic.recovery;
  const auto bytes = [&](engine::Recovery mode) {
    config.mode = mode;
    return engine::recovery_bytes_per_connection(config, kCachedConnections);
  };
  findings.figures.insert(
      findings.figures.end(),
      {{"pool_use_1_connection", "Peak share of the pool: melo-paper, 2% loss", pool_share(runs, "2%", "1"),
        about(0.969, kSlowRepair)},
       {"pool_use_20_connections", "The same with 20 connections", pool_share(runs, "2%", "20"),
        about(0.656, kSlowRepair)},
       {"bytes_per_connection", "NIC memory of melo-paper: its fields, and both pools over 300 connections",
        bytes(engine::Recovery::kMeloPaper), about(23)},
       {"selective_bytes_per_connection",
        "The same for selective, as this engine allocates it, padding included",
        bytes(engine::Recovery::kSelective)}});
}

Findings analyse_melo(const RunsByScenario& runs) {
  Findings findings{
      .notes = {
          "melo-paper is the design as published. selective is Verbena's own, which also repairs a lost "
          "resend or a lost tail in about a round trip. irn is Mittal et al.'s (SIGCOMM 2018), for "
          "comparison.",
          "go-back-n and melo-paper wait for the time-out whenever a resend is lost again, and the paper "
          "does not say how long that is. Each is shown with the default of 64 ms, and with short timers."}};
  add_loss_findings(runs("loss"), findings);
  add_load_findings(runs("load"), findings);
  add_pool_findings(runs("pool"), findings);
  return findings;
}

}  // namespace

Experiment melo_experiment() {
  return {.name = "melo",
          .title = "MELO: selective retransmission in little memory",
          .paper =
              "Lu et al., \"Memory Efficient Loss Recovery for Hardware-based Transport in Datacenter\", "
              "APNet 2017, doi:10.1145/3106989.3106993.",
          .scenarios = {"loss", "load", "pool"},
          .analyse = analyse_melo};
}

}  // namespace verbena::sim
