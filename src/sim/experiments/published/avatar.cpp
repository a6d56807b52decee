#include <algorithm>

#include "sim/experiments/experiment.hpp"

namespace verbena::sim {
namespace {

constexpr const char* kSmallTime = "mix2_latency_p50_us";

double small_time(const Runs& runs, const std::string& variant, const std::string& flows, const char* size) {
  return runs.metric({{"variant", variant}, {"traffic.channels", flows}, {"traffic.size", size}}, kSmallTime);
}

/// The small message's time among 128 KiB flows over its time in another case, for the worse number of flows.
double small_time_ratio(const Runs& runs, const char* variant, const char* other, const char* other_size) {
  double worst = NAN;
  for (const std::string& flows : runs.values("traffic.channels")) {
    worst = std::fmax(
        worst, small_time(runs, variant, flows, "128KiB") / small_time(runs, other, flows, other_size));
  }
  return worst;
}

double throughput_kept(const Runs& runs, const char* variant) {
  return runs.metric({{"variant", variant}, {"traffic.channels", "1024"}}, "goodput_gbps") /
         runs.metric({{"variant", variant}, {"traffic.channels", "16"}}, "goodput_gbps");
}

std::vector<Figure> avatar_figures(const Runs& small, const Runs& fairness, const Runs& scale) {
  const auto jain = [&](const char* variant) {
    return fairness.metric({{"variant", variant}}, "jain_index");
  };
  const auto with_cache = [&](const char* more) {
    return OtherSettings{std::string("host.context_cache = 300") + more, throughput_kept(scale, "verbs")};
  };
  return {{"small_time_vs_native",
           "A 16 KiB message among 128 KiB flows, over plain verbs that serve whole messages",
           small_time_ratio(small, "channels", "verbs-messages", "128KiB"),
           about(0.5,
                 "the paper gives no segment or quota, ours follow the path, and the library's CPU time is "
                 "not simulated")},
          {"small_time_vs_native_packets", "The same, over plain verbs that serve packets in turn",
           small_time_ratio(small, "channels", "verbs-packets", "128KiB")},
          {"small_time_growth", "Its time among 128 KiB flows, over that among 16 KiB flows",
           small_time_ratio(small, "channels", "channels", "16KiB"),
           about(1, "the time follows the quota, which settles at half the size among four small flows")},
          {"small_time_growth_native", "The same on plain verbs that serve whole messages",
           small_time_ratio(small, "verbs-messages", "verbs-messages", "16KiB")},
          {"jain_index", "Of the bytes of busy channels of mixed sizes", jain("channels")},
          {"jain_index_native", "The same on plain verbs that serve whole messages", jain("verbs-messages")},
          {"jain_index_native_packets", "The same on plain verbs that serve packets in turn",
           jain("verbs-packets")},
          {"throughput_1024_vs_16", "The throughput of 1,024 channels over that of 16",
           throughput_kept(scale, "channels"), about(0.77, "the library's CPU time is not simulated")},
          {"throughput_1024_vs_16_native", "The same with a queue pair for each, on a NIC that holds 300",
           throughput_kept(scale, "verbs-cache"), std::nullopt, with_cache("")},
          {"throughput_1024_vs_16_native_8_misses", "The same if it serves 8 context misses at once",
           throughput_kept(scale, "verbs-cache-8-misses"), std::nullopt,
           with_cache(", host.concurrent_misses = 8")}};
}

void add_small_time_charts(const Runs& runs, Findings& findings) {
  for (const std::string& flows : runs.values("traffic.channels")) {
    Chart chart{"small-among-" + flows,
                "A 16 KiB message among " + flows + " busy flows",
                {"Size of their messages (KiB)"},
                {"Median time to the answer (us)"}};
    for (const Run* run : runs.select({{"traffic.channels", flows}})) {
      chart.add(run->setting("variant"), run->number("traffic.size") / 1024, run->metric(kSmallTime));
    }
    findings.charts.push_back(chart);
  }
}

Chart share_chart(const Runs& runs) {
  Chart chart{"shares",
              "Busy channels of mixed sizes",
              {"Message size", false, {"4 KiB", "16 KiB", "128 KiB", "1 MiB"}},
              {"Goodput of two channels (Gb/s)"}};
  for (const Run& run : runs.all) {
    for (size_t mix = 0; mix < chart.x.categories.size(); ++mix) {
      chart.add(run.setting("variant"), mix, run.metric(fmt::format("mix{}_goodput_gbps", mix + 1)));
    }
  }
  return chart;
}

Findings analyse_avatar(const RunsByScenario& runs) {
  Findings findings{.figures = avatar_figures(runs("small"), runs("fairness"), runs("scale")),
                    .notes = {"The gain depends on how the NIC takes turns between queue pairs "
                              "(host.arbitration). verbs-messages finishes a "
                              "message first, which is the behaviour that the paper describes. "
                              "verbs-packets, the default, moves on after each "
                              "packet, and is fair by itself."}};
  add_small_time_charts(runs("small"), findings);
  findings.charts.push_back(share_chart(runs("fairness")));

  Chart scale{
      "scale", "Many connections, also on a NIC that holds 300", {"Connections", true}, {"Goodput (Gb/s)"}};
  runs("scale").plot(scale, "variant", "traffic.channels", "goodput_gbps");
  Chart goodput{"quota-goodput", "Goodput, by segment size", {"Quota (bytes)", true}, {"Goodput (Gb/s)"}};
  runs("tuning").plot(goodput, "traffic.segment", "traffic.quota", "goodput_gbps");
  Chart time{
      "quota-time", "The small message, by segment size", goodput.x, {"Median time to the answer (us)"}};
  runs("tuning").plot(time, "traffic.segment", "traffic.quota", kSmallTime);
  findings.charts.insert(findings.charts.end(), {scale, goodput, time});
  return findings;
}

}  // namespace

Experiment avatar_experiment() {
  return {.name = "avatar",
          .title = "Avatar: fair channels over one queue pair",
          .paper =
              "Qiu et al., \"Toward Effective and Fair RDMA Resource Sharing\", APNet 2018, "
              "doi:10.1145/3232565.3232636.",
          .scenarios = {"small", "fairness", "scale", "tuning"},
          .analyse = analyse_avatar};
}

}  // namespace verbena::sim
