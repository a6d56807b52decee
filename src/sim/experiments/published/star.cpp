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

/// The paper's plot, and one with every other variant.
void add_rate_charts(const Runs& runs, const std::string& id, const std::string& title, Findings& findings) {
  Chart paper{id, title + ", in the paper's model", {"Clients"}, {kRateLabel}};
  runs.plot(paper, "variant", kClientsKey, "requests_per_second", 1e-6);
  Chart costs{id + "-costs", title + ", with real framing or a better NIC", paper.x, paper.y, paper.series};
  std::erase_if(costs.series, [](const Series& series) { return series.name == "auto"; });
  std::erase_if(paper.series,
                [](const Series& series) { return series.name.find('-') != std::string::npos; });
  findings.charts.insert(findings.charts.end(), {paper, costs});
}

std::vector<Figure> paper_figures(const Runs& write, const Runs& rpc) {
  return {{"stateful_peak_mops", "The most WRITEs a second with state, in millions",
           peak_mops(write, "stateful"), "23"},
          {"stateful_mops_2440", "WRITEs a second with state at 2,440 clients",
           mops(write, "stateful", "2440"), "1"},
          {"stateless_mops_2440", "The same without state", mops(write, "stateless", "2440"), "166"},
          {"write_gain_2440", "Stateless over stateful WRITEs at 2,440 clients",
           mops(write, "stateless", "2440") / mops(write, "stateful", "2440"), "about 160"},
          {"rpc_gain_760", "Stateless over stateful RPCs at 760 clients",
           mops(rpc, "stateless", "760") / mops(rpc, "stateful", "760"), "about 4.2 (3.8 over 0.9)"},
          {"rpc_peak_ratio", "The stateless peak of RPCs over the stateful peak",
           peak_mops(rpc, "stateless") / peak_mops(rpc, "stateful"), "0.98"},
          {"auto_worst_vs_best", "auto over the better fixed mode, at its worst client count in either test",
           std::min(auto_at_its_worst(write), auto_at_its_worst(rpc))},
          {"rpc_gain_40", "Stateless over stateful RPCs with only 40 clients",
           mops(rpc, "stateless", "40") / mops(rpc, "stateful", "40"), "below 1"}};
}

void add_cost_figures(const Runs& runs, const std::string& test, const std::string& clients,
                      Findings& findings) {
  const auto add = [&](const char* ending, const char* stateless, const char* stateful, const char* meaning) {
    const std::string base = fmt::format("{}_gain_{}", test, clients);
    findings.figures.push_back(
        {base + ending, base + meaning, mops(runs, stateless, clients) / mops(runs, stateful, clients)});
  };
  add("_ethernet", "stateless-ethernet", "stateful", " with Ethernet's preamble and gap");
  add("_tokens", "stateless-ethernet-tokens", "stateful", " with those, and our headers with their tokens");
  add("_8_misses", "stateless", "stateful-8-misses", " against a NIC that serves 8 misses at once");
  add("_64_misses", "stateless", "stateful-64-misses", " against a NIC that serves 64 misses at once");
}

Findings analyse_star(const RunsByScenario& runs) {
  Findings findings{
      .figures = paper_figures(runs("write"), runs("rpc")),
      .notes = {
          "The paper's model has a 20 B header, no tokens, no preamble or gap between frames, and a NIC that "
          "serves one cache miss at a time. The large gain belongs to that model.",
          "The other variants show what StaR costs and where its gain shrinks: with few clients, on real "
          "Ethernet, with Verbena's tokens, and against a NIC that serves several misses at once."}};
  add_rate_charts(runs("write"), "write", "8 B WRITEs", findings);
  add_rate_charts(runs("rpc"), "rpc", "RPCs", findings);
  add_cost_figures(runs("write"), "write", "2440", findings);
  add_cost_figures(runs("rpc"), "rpc", "760", findings);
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
