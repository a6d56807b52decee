#include "sim/experiments/experiment.hpp"

namespace verbena::sim {
namespace {

constexpr const char* kMembersKey = "traffic.members";
constexpr const char* kMessageKey = "traffic.size";
constexpr const char* kEveryLinksLossKey = "topology.loss";
constexpr const char* kBroadcastTime = "broadcast_time_us";
constexpr const char* kGroupMessage = "16MB";

double group_metric(const Runs& runs, const std::string& variant, const std::string& members,
                    const char* metric) {
  return runs.metric({{"variant", variant}, {kMembersKey, members}, {kMessageKey, kGroupMessage}}, metric);
}

void add_group_findings(const Runs& runs, Findings& findings) {
  Chart time{"group-size", "Time to give 16 MB to every member", {"Members", true}, {"Time (ms)", true}};
  Chart bytes{
      "fabric-bytes", "Bytes on all links, for 16 MB to every member", {"Members", true}, {"MB", true}};
  runs.plot(time, "variant", kMembersKey, kBroadcastTime, 1e-3);
  runs.plot(bytes, "variant", kMembersKey, "broadcast_fabric_bytes", 1e-6);
  findings.charts.insert(findings.charts.end(), {time, bytes});

  const auto versus_one = [&](const std::string& variant, const std::string& members) {
    return group_metric(runs, variant, members, kBroadcastTime) /
           group_metric(runs, "unicast", "1", kBroadcastTime);
  };
  findings.figures.insert(
      findings.figures.end(),
      {{"time_8_vs_one_unicast", "A 16 MB multicast WRITE to 8 members, over one unicast to the farthest",
        versus_one("multicast", "8")},
       {"time_64_vs_one_unicast", "The same to 64 members", versus_one("multicast", "64")},
       {"sender_bytes_vs_payload", "Bytes on the sender's link over the payload, with 64 members",
        group_metric(runs, "multicast", "64", "broadcast_sender_bytes") / magnitude(kGroupMessage)}});
  for (const std::string baseline : {"unicast", "binomial", "chain"}) {
    findings.figures.push_back({baseline + "_time_64_vs_one_unicast",
                                fmt::format("The {} baseline to 64 members, over one unicast", baseline),
                                versus_one(baseline, "64")});
  }
  findings.figures.back().other_settings = {"traffic.chunk = 1000, its best",
                                            versus_one("chain-default-chunk", "64")};
}

void add_message_findings(const Runs& runs, Findings& findings) {
  Chart chart{
      "message-size", "Time to give a message to 64 members", {"Message (bytes)", true}, {"Time (us)", true}};
  runs.plot(chart, "variant", kMessageKey, kBroadcastTime);
  findings.charts.push_back(chart);
  const auto time = [&](const char* variant) {
    return runs.metric({{"variant", variant}, {kMessageKey, "64KB"}}, kBroadcastTime);
  };
  findings.figures.push_back(
      {"best_baseline_vs_multicast_64kb", "The best baseline's time over multicast's: 64 KB to 64 members",
       std::fmin(time("unicast"), std::fmin(time("binomial"), time("chain"))) / time("multicast")});
}

void add_lossy_group_findings(const Runs& runs, Findings& findings) {
  Chart chart{"loss",
              "Time to give 16 MB to 16 members, with loss on every link",
              {"Loss (%)", true},
              {"Time (ms)", true}};
  const auto time = [&](const std::string& variant, const std::string& loss) {
    return runs.metric({{"variant", variant}, {kEveryLinksLossKey, loss}}, kBroadcastTime);
  };
  for (const std::string& variant : runs.values("variant")) {
    for (const std::string& loss : runs.values(kEveryLinksLossKey)) {
      if (magnitude(loss) > 0) chart.add(variant, 100 * magnitude(loss), time(variant, loss) / 1000);
    }
  }
  findings.charts.push_back(chart);
  const auto slowdown = [&](const char* variant) { return time(variant, "0.1%") / time(variant, "0"); };
  const auto selective = [&](const char* with_defaults) {
    return OtherSettings{"host.recovery = selective, which is the live NIC's default",
                         slowdown(with_defaults)};
  };
  findings.figures.insert(
      findings.figures.end(),
      {{"time_loss_0.1pct_vs_lossless", "Multicast to 16 members with 0.1% loss on every link, over no loss",
        slowdown("multicast"), std::nullopt, selective("multicast-go-back-n")},
       {"go_back_n_time_loss_0.1pct_vs_lossless", "The same when every NIC is go-back-N",
        slowdown("multicast-go-back-n")},
       {"go_back_n_time_loss_0.1pct_vs_lossless_250us", "The same with a time-out that suits this fabric",
        slowdown("multicast-go-back-n-250us"), std::nullopt,
        OtherSettings{"transport.timeout = 250us", slowdown("multicast-go-back-n")}},
       {"chain_time_loss_0.1pct_vs_lossless", "The same for the chain", slowdown("chain"), std::nullopt,
        selective("chain-go-back-n")}});
}

Findings analyse_multicast(const RunsByScenario& runs) {
  Findings findings{
      .notes = {
          "The paper gives no performance figures, so none of these has a published twin.",
          "Each time runs until the last WRITE completes at its sender. In the binomial tree and the chain, "
          "members relay without any CPU time or PCIe delay, which favours them."}};
  add_group_findings(runs("group-size"), findings);
  add_message_findings(runs("message-size"), findings);
  add_lossy_group_findings(runs("loss"), findings);
  return findings;
}

}  // namespace

Experiment multicast_experiment() {
  return {.name = "multicast",
          .title = "One-sided multicast: one WRITE lands in many hosts",
          .paper =
              "Khooi, Song and Chan, \"Towards a Framework for One-sided RDMA Multicast\", ANCS 2021, "
              "doi:10.1145/3493425.3502766.",
          .scenarios = {"group-size", "message-size", "loss"},
          .analyse = analyse_multicast};
}

}  // namespace verbena::sim
