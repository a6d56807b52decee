#include <algorithm>

#include "sim/experiments/experiment.hpp"

namespace verbena::sim {
namespace {

constexpr const char* kClientsKey = "traffic.clients";
constexpr const char* kRateLabel = "Requests a second (millions)";

double mops(const Runs& runs, const std::string& variant, const std::string& clients) {
  return runs.metric({{"variant", variant}, {kClientsKey, clients}}, "requests_per_second") / 1e6;
}

double peak_mops(const Runs& runs, const std::string& variant) {
  double peak = NAN;
  for (const std::string& clients : runs.values(kClientsKey))
    peak = std::fmax(peak, mops(runs, variant, clients));
  return peak;
}

double auto_at_its_worst(const Runs& runs) {
  double worst = NAN;
  for (const std::string& clients : runs.values(kClientsKey)) {
    const double best = std::max(mops(runs, "stateful", clients), mops(runs, "stateless", clients));
    worst = std::fmin(worst, mops(runs, "auto", clients) / best);
  }
  return worst;
}

/// The plot of what the defaults give, and one with every other variant.
void add_rate_charts(const Runs& runs, const std::string& id, const std::string& title, Findings& findings) {
  Chart usual{id, title, {"Clients"}, {kRateLabel}};
  runs.plot(usual, "variant", kClientsKey, "requests_per_second", 1e-6);
  Chart others{id + "-costs", title + ", with the paper's framing or a better NIC", usual.x, usual.y,
               usual.series};
  std::erase_if(others.series, [](const Series& series) { return series.name == "auto"; });
  std::erase_if(usual.series,
                [](const Series& series) { return series.name.find('-') != std::string::npos; });
  findings.charts.insert(findings.charts.end(), {usual, others});
}

std::vector<Figure> default_figures(const Runs& write, const Runs& rpc) {
  const std::string framing =
      "our header has 64 B with its token, where the paper's has 20, and our frames have Ethernet's preamble "
      "and gap";
  const std::string messages =
      "our work requests and completions share the server's link with the data, under larger headers";
  return {{"stateful_peak_mops", "The most WRITEs a second with state, in millions",
           peak_mops(write, "stateful"), about(23)},
          {"stateful_mops_2440", "WRITEs a second with state at 2,440 clients",
           mops(write, "stateful", "2440"), about(1)},
          {"stateless_mops_2440", "The same without state", mops(write, "stateless", "2440"),
           about(166, framing)},
          {"write_gain_2440", "Stateless over stateful WRITEs at 2,440 clients",
           mops(write, "stateless", "2440") / mops(write, "stateful", "2440"), about(160, framing)},
          {"rpc_gain_760", "Stateless over stateful RPCs at 760 clients",
           mops(rpc, "stateless", "760") / mops(rpc, "stateful", "760"),
           about(4.2, messages + "; and our stateful NIC serves 1.0 M/s, where the paper's serves 0.9")},
          {"rpc_peak_ratio", "The stateless peak of RPCs over the stateful peak",
           peak_mops(rpc, "stateless") / peak_mops(rpc, "stateful"), about(0.98, messages)},
          {"rpc_gain_40", "Stateless over stateful RPCs with only 40 clients",
           mops(rpc, "stateless", "40") / mops(rpc, "stateful", "40"), Published{"below 1", 0, 1}},
          {"auto_worst_vs_best", "auto over the better fixed mode, at its worst client count in either test",
           std::min(auto_at_its_worst(write), auto_at_its_worst(rpc))}};
}

void add_variant_figures(const Runs& runs, const std::string& test, const std::string& clients,
                         const Published& gain, Findings& findings) {
  const std::string base = fmt::format("{}_gain_{}", test, clients);
  const double usual = mops(runs, "stateless", clients) / mops(runs, "stateful", clients);
  const auto add = [&](const char* ending, const char* meaning, double value, const char* settings,
                       const std::optional<Published>& published = std::nullopt) {
    findings.figures.push_back(
        {base + ending, base + meaning, value, published, OtherSettings{settings, usual}});
  };
  add("_paper_header", " with the paper's header",
      mops(runs, "stateless-paper-header", clients) / mops(runs, "stateful", clients),
      "framing.stateless_transport = 20");
  add("_paper_framing", " with that, and no preamble or gap, as the paper's rates imply",
      mops(runs, "stateless-paper-framing", clients) / mops(runs, "stateful", clients),
      "framing.stateless_transport = 20, framing.gap = 0", gain);
  add("_8_misses", " against a NIC that serves 8 misses at once",
      mops(runs, "stateless", clients) / mops(runs, "stateful-8-misses", clients),
      "host.concurrent_misses = 8");
  add("_64_misses", " against a NIC that serves 64 misses at once",
      mops(runs, "stateless", clients) / mops(runs, "stateful-64-misses", clients),
      "host.concurrent_misses = 64");
}

Findings analyse_star(const RunsByScenario& runs) {
  Findings findings{
      .figures = default_figures(runs("write"), runs("rpc")),
      .notes = {
          "The large gain needs a NIC that serves one cache miss at a time, as the paper's rates imply. It "
          "shrinks with few clients, and against a NIC that serves several."}};
  add_rate_charts(runs("write"), "write", "8 B WRITEs", findings);
  add_rate_charts(runs("rpc"), "rpc", "RPCs", findings);
  add_variant_figures(runs("write"), "write", "2440", about(160), findings);
  add_variant_figures(runs("rpc"), "rpc", "760",
                      about(4.2, "our stateful NIC serves 1.0 M/s, where the paper's serves 0.9"), findings);
  return findings;
}

}  // namespace

Experiment star_experiment() {
  return {.name = "star",
          .title = "StaR: a NIC with no connection state",
          .paper =
              "Pan et al., \"Towards Stateless RNIC for Data Center Networks\", APNet 2019, "
              "doi:10.1145/3343180.3343183.",
          .scenarios = {"write", "rpc"},
          .analyse = analyse_star};
}

}  // namespace verbena::sim
