#include "sim/input/input.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <map>

#include "sim/experiments/grid.hpp"
#include "sim/experiments/workers.hpp"
#include "sim/report/report.hpp"
#include "sim/report/summary.hpp"

namespace verbena::sim {
namespace {

using namespace std::chrono_literals;
using Files = std::map<std::string, std::string>;

const Files kHpccFiles{
    {"config.txt",
     "TOPOLOGY_FILE topology.txt\nFLOW_FILE flow.txt\nCC_MODE 3\nRATE_AI 50Mb/s\nBUFFER_SIZE 32\n"
     "KMIN_MAP 1 25000000000 100\nKMAX_MAP 1 25000000000 400\nPMAX_MAP 1 25000000000 0.2\n"},
    {"topology.txt", "3 1 2\n2\n0 2 25Gbps 0.001ms 0\n1 2 25Gbps 1500ns 0.01\nFirst line: counts\n"},
    {"flow.txt", "2\n0 1 3 100 4000 2.000001\n1 0 2 200 5000000000 2.5\n"}};

constexpr const char* kScenarioText = R"(format = 1
[topology]
kind = "star"
hosts = 4
rate = "40Gbps"
[transport]
mtu = 1400
[[traffic]]
kind = "incast"
size = "1MB"
sources = "1-2"
[variants.slow]
topology.rate = "10Gbps"
transport.mtu = 500
[sweep]
transport.mtu = [1000, 2000]
"topology.hosts" = [3, 4, 5]
[quick]
traffic.size = "1KB"
sweep.topology.hosts = [3]
)";
const Files kTomlFiles{{"s.toml", kScenarioText}};

Result<Input> load(const Files& files, const std::vector<std::string>& overrides = {}) {
  std::vector<Setting> settings;
  settings.reserve(overrides.size());
  for (const std::string& text : overrides) settings.push_back(parse_setting("--set", text).value());
  const std::string name = files.contains("s.toml") ? "s.toml" : "config.txt";
  return parse_input({name, files.at(name)}, settings, [&](const std::string& path) -> Result<std::string> {
    if (files.contains(path)) return files.at(path);
    return fail("cannot read {}", path);
  });
}

Files edited(Files files, const std::string& from, const std::string& to) {
  for (auto& [name, text] : files) {
    for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
      text.replace(at, from.size(), to);
    }
  }
  return files;
}

template <typename T>
void expect_fault(const Result<T>& result, const std::string& start) {
  EXPECT_EQ(result ? "no fault" : result.error().message.substr(0, start.size()), start);
}

void expect_hpcc_sample(const Result<Input>& input) {
  ASSERT_TRUE(input) << input.error().message;
  const sim::Scenario& scenario = input->scenario;
  EXPECT_EQ(input->warnings, Warnings());
  EXPECT_EQ(scenario.transport.congestion.algorithm, "hpcc");
  EXPECT_EQ(engine::congestion::Config(scenario.transport.congestion).value<Rate>("hpcc.additive_increase"),
            mbps(50));
  EXPECT_EQ(scenario.switches.buffer_bytes, 32 << 20);
  EXPECT_EQ(scenario.switches.ecn_by_rate.at(gbps(25)).max_bytes, 400'000);
  EXPECT_EQ(scenario.topology.hosts(), (std::vector<sim::NodeId>{0, 1}));
  EXPECT_EQ(scenario.topology.links.at(0).properties.delay, 1us);
  EXPECT_EQ(scenario.topology.links.at(1).properties.loss, 0.01);
  const std::vector<sim::Flow>& flows = std::get<sim::FlowList>(scenario.traffic.at(0)).flows;
  EXPECT_EQ(flows.at(0).start, 2s + 1us);
  EXPECT_EQ(flows.at(1).bytes, 5'000'000'000);
}

TEST(HpccInput, ReadsFilesAsPeopleSaveThem) {
  const std::pair<const char*, const char*> changes[] = {{"\n", "\n"},
                                                         {"\n", "\r\n"},
                                                         {"\n", "\r"},
                                                         {"\n", " \n\n"},
                                                         {"\n", "  # a note\n"},
                                                         {" ", "\t"},
                                                         {" ", "\u00a0"},
                                                         {"25Gbps", "25 Gb/s"},
                                                         {"0.001ms", "1 \u00b5s"},
                                                         {"200 5000000000", "200 5e9"},
                                                         {"CC_MODE 3", "cc_mode = 3"},
                                                         {"SIZE 32", "SIZE 32 {in MB}"},
                                                         {"0 1 3 100", "0,1,3,100"}};
  for (const auto& [from, to] : changes) {
    SCOPED_TRACE(to);
    expect_hpcc_sample(load(edited(kHpccFiles, from, to)));
  }
  Files marked = kHpccFiles;
  for (auto& [name, text] : marked) text = "\xef\xbb\xbf" + text.substr(0, text.size() - 1);
  expect_hpcc_sample(load(marked));
}

TEST(HpccInput, NamesThePlaceValueAndCauseOfAFault) {
  const std::array<const char*, 3> faults[] = {
      {"CC_MODE 3", "CC_MODE 10", "config.txt:3: CC_MODE: mode '10' (HPCC-PINT) is not modelled"},
      {"CC_MODE 3", "L2_BACK_TO_ZERO 1", "config.txt:3: L2_BACK_TO_ZERO: '1' asks for go-back-0"},
      {"CC_MODE 3", "PACKET_PAYLOAD_SIZE 0", "config.txt:3: PACKET_PAYLOAD_SIZE = 0: the MTU must be"},
      {"CC_MODE 3", "LINK_DOWN 5 0 1", "config.txt:3: LINK_DOWN = 5 0 1: a failure names a link"},
      {"50Mb/s", "fast", "config.txt:4: RATE_AI: 'fast' is not a rate"},
      {"KMAX_MAP 1", "KMAX_MAP 2", "config.txt:7: KMAX_MAP: '2 25000000000 400' is not a count"},
      {"FILE flow", "FILE flows", "config.txt:2: FLOW_FILE: cannot read flows.txt"},
      {"3 1 2\n", "70000 1 2\n", "topology.txt:1: nodes: '70000' is not a whole number from 1 to 65536"},
      {"3 1 2\n", "3 1 3\n", "topology.txt:5: 'First line: counts' has 3 values, and needs 5"},
      {"1 2 25", "1 9 25", "topology.txt:4: there is no node 9"},
      {"0.01", "1.5", "topology.txt:4: loss: '1.5' is not a share"},
      {"2\n0 1", "99999999999\n0 1", "flow.txt:1: the number of flows: '99999999999' is not"},
      {"2\n0 1", "3\n0 1", "flow.txt:3: the file ends after 2 of the 3 flows"},
      {"0 1 3", "0 2 3", "flow.txt:2: node 2 is a switch"},
      {" 4000 ", " -4000 ", "flow.txt:2: bytes: '-4000' is not a size"},
      {"2.5", "2,5", "flow.txt:3: '1 0 2 200 5000000000 2,5' has 7 values"},
      {"2.5", "nan", "flow.txt:3: start time: 'nan' is not a time"}};
  for (const auto& [from, to, message] : faults) expect_fault(load(edited(kHpccFiles, from, to)), message);
}

TEST(HpccInput, WarnsOfWhatItIgnores) {
  const auto input = load(edited(edited(kHpccFiles, "RATE_AI", "RATE_AJ"), "2\n0 1", "1\n0 1"));
  EXPECT_EQ(input.value().warnings,
            (Warnings{"flow.txt:3: the first line counts 1 flows, so the rows from here on are ignored",
                      "config.txt:4: RATE_AJ is not modelled, and is ignored; did you mean RATE_AI?"}));
}

TEST(HpccInput, TakesSettingsOfEitherFormat) {
  const auto input = load(kHpccFiles, {"CC_MODE=7", "seed=9", "host.recovery=selective"});
  EXPECT_EQ(input.value().scenario.transport.congestion.algorithm, "timely");
  EXPECT_EQ(input->scenario.seed, 9);
  EXPECT_EQ(input->scenario.hosts.nic.recovery.mode, engine::Recovery::kSelective);
  expect_fault(load(kHpccFiles, {"CC_MOD=7"}),
               "--set CC_MOD=7: there is no key CC_MOD; did you mean CC_MODE?");
}

TEST(FlowSizes, EndAtAHundredOrAtOne) {
  for (const char* text :
       {"0 0\n100 25\n200 100\n", "size,cdf\n0,0\n100,0.25\n200,1", "0 0%\n100 25 %\n200 100%"}) {
    EXPECT_EQ(parse_flow_sizes({"f", text}).value().at(1).share, 0.25) << text;
  }
  expect_fault(parse_flow_sizes({"f", "0 0\n100 25\n200 97\n\n"}), "f:3: the last share is 97");
  expect_fault(parse_flow_sizes({"f", "100 25\n50 100\n"}), "f:2: '50 100' is below the row before");
}

TEST(TomlInput, ASettingBeatsAVariantWhichBeatsTheFile) {
  const auto rate_and_mtu = [](const std::vector<std::string>& settings) {
    const sim::Scenario scenario = load(edited(kTomlFiles, "\n", "\r\n"), settings).value().scenario;
    return std::pair(scenario.topology.links.at(3).properties.rate, scenario.transport.mtu);
  };
  EXPECT_EQ(rate_and_mtu({}), std::pair(gbps(40), 1400U));
  EXPECT_EQ(rate_and_mtu({"transport.mtu=4KiB", "variant=slow"}), std::pair(gbps(10), 4096U));
  const auto input = load(kTomlFiles, {"traffic.1.sources=[3, \"1-2\"]"});
  EXPECT_EQ(std::get<sim::Incast>(input.value().scenario.traffic.at(0)).sources,
            (std::vector<sim::NodeId>{3, 1, 2}));
}

TEST(TomlInput, ReadsLinksAndTheirExceptions) {
  const auto input =
      load(kTomlFiles, {R"(topology={kind="explicit", nodes=5, switches="3-4", links=[{a="0-2", b="3-4"}]})",
                        R"(link_override={a=4, b="0-1", loss="2%"})", R"(failure={a=2, time="1ms"})",
                        R"(host_override={hosts=[1], context_cache=7})"});
  ASSERT_TRUE(input) << input.error().message;
  std::vector<double> losses;
  for (const sim::Link& link : input->scenario.topology.links) losses.push_back(link.properties.loss);
  EXPECT_EQ(losses, (std::vector<double>{0, 0.02, 0, 0.02, 0, 0}));
  EXPECT_EQ(input->scenario.failures.size(), 2);
  EXPECT_EQ(input->scenario.failures.back().time, 1ms);
  EXPECT_EQ(input->scenario.host_overrides.at(1).context_cache, 7);
  expect_fault(load(kTomlFiles, {R"(failure={a=2, time="2ms"})", "failure.repair=1ms"}),
               "--set failure.repair=1ms: failure.repair = 1ms: a repair's time must be from 2ms");
}

TEST(TomlInput, NamesThePlaceValueAndCauseOfAFault) {
  const std::array<const char*, 3> faults[] = {
      {"format = 1", "format = 2", "s.toml:1: format: this Verbena reads format 1, not 2"},
      {"format = 1", "", "s.toml:1: a scenario starts with: format = 1"},
      {"\"40Gbps\"", "40Gbps", "s.toml:5: 'rate = 40Gbps' is not TOML"},
      {"\"40Gbps\"", "40", "s.toml:5: topology.rate: '40' is not a rate"},
      {"\"40Gbps\"", "\"1bps\"", "s.toml:5: topology.rate = 1bps: a link's rate must be"},
      {"hosts = 4", "hosts = 4000000000", "s.toml:4: topology.hosts: '4000000000' is not a whole number"},
      {"hosts = 4", "host = 4", "s.toml:4: topology.host: 'hosts' is missing"},
      {"mtu = 1400", "mut = 1400", "s.toml:7: there is no key 'transport.mut'; did you mean 'mtu'?"},
      {"mtu = 1400", "mtu = 70000\nretries = 1", "s.toml:7: transport.mtu = 70000: the MTU must be"},
      {"\"incast\"", "\"outcast\"", "s.toml:9: traffic.kind: 'outcast' is not one of"},
      {"1-2", "1-4", "s.toml:11: traffic.sources: node 4 is a switch"},
      {"1-2", "0-2", "s.toml:11: traffic.sources = 0-2: host 0 would send to itself"}};
  for (const auto& [from, to, message] : faults) expect_fault(load(edited(kTomlFiles, from, to)), message);
  expect_fault(load(kTomlFiles, {"traffic.2.size=1"}), "--set traffic.2.size=1: 'traffic' is a list of 1");
  expect_fault(load(kTomlFiles, {"traffic=[]"}), "--set traffic=[]: traffic: the list is empty");
  const std::string poisson = R"(traffic={kind="poisson", size=1, count=1})";
  expect_fault(load(kTomlFiles, {poisson, "traffic.load=50"}),
               "--set traffic.load=50: traffic.load: '50' is not a share");
  EXPECT_EQ(
      std::get<sim::Poisson>(load(kTomlFiles, {poisson, "traffic.load=150%"}).value().scenario.traffic[0])
          .load,
      1.5);
  expect_fault(load(kTomlFiles, {"variant=fast"}), "--set variant=fast: variant: 'fast' is not one of slow");
}

TEST(Grid, CombinesTheScenariosDimensionsWithTheCommandLines) {
  const Text file{"s.toml", kScenarioText};
  const Grid plain = make_grid(file, {}).value();
  EXPECT_EQ(plain.size(), 6);
  EXPECT_EQ(join(assignments(plain.point(4)), " "), "transport.mtu=2000 topology.hosts=4");

  const Dimension seeds = parse_dimension({"seed", "1..3, 9"}).value();
  const Grid quick = make_grid(file, {{{"transport.mtu", "1"}}, {seeds}, true}).value();
  EXPECT_EQ(quick.size(), 4);
  EXPECT_EQ(join(assignments(quick.input(3, {}).value().settings), " "),
            "traffic.size=1KB transport.mtu=1 topology.hosts=3 seed=9");
  expect_fault(make_grid(file, {{}, {parse_dimension({"seed", "1..90000", "here"}).value()}}),
               "here: the grid passes the limit");
}

TEST(TomlInput, BlamesOnlyTheKeyThatIsAtFault) {
  const auto expect_blame = [](const std::string& keys, const std::string& start) {
    expect_fault(
        load({{"s.toml", "format = 1\ntopology = {kind = 'star', hosts = 3}\n[[traffic]]\n" + keys}}), start);
  };
  expect_blame("kind = 'channels'\ndepth = 100000\nduration = '1ms'", "s.toml:5: traffic.depth = 100000: ");
  expect_blame("kind = 'channels'\noutstanding = '1GiB'\nduration = '1ms'",
               "s.toml:5: traffic.outstanding = 1GiB: ");
  expect_blame("kind = 'channels'\nmix.size = '1GB'\nduration = '1ms'", "s.toml:5: traffic.mix.size = 1GB: ");
  expect_blame("kind = 'poisson'\nsize = 1\nload = 0.5",
               "s.toml:3: traffic: Poisson traffic needs a duration");
}

TEST(TomlInput, RefusesAKeyOfEndlessParts) {
  std::string key;
  for (int part = 0; part < 200'000; ++part) key += "a.";
  expect_fault(parse_toml({"f", "\n" + key + "a = 1"}), "f:2: tables and lists are nested too deeply");
  expect_fault(parse_toml({"f", "[" + key + "a]"}), "f:1: tables and lists are nested too deeply");
}

TEST(TomlInput, AVariantKeepsTheTextOfAList) {
  const auto input =
      load(edited(kTomlFiles, "transport.mtu = 500", R"(traffic.sources = ["03"])"), {"variant=slow"});
  ASSERT_TRUE(input) << input.error().message;
  EXPECT_EQ(std::get<sim::Incast>(input->scenario.traffic.at(0)).sources, std::vector<sim::NodeId>{3});
}

TEST(HpccInput, ThresholdsThatAreSetNeedNoMaps) {
  EXPECT_EQ(load(kHpccFiles, {"switch.ecn_min=1KB"}).value().warnings, Warnings());
}

TEST(Grid, KnowsBothSpellingsOfAKeyInTheFirstEntry) {
  const Text file{"s.toml", "sweep.traffic.size = [1, 2, 3]"};
  EXPECT_EQ(make_grid(file, {.settings = {{"traffic.1.size", "9"}}}).value().size(), 1);
  EXPECT_EQ(make_grid(file, {.dimensions = {{"traffic.1.size", {"8", "9"}}}}).value().size(), 2);
  EXPECT_EQ(make_grid(file, {.dimensions = {{"traffic.2.size", {"8", "9"}}}}).value().size(), 6);
}

TEST(TomlInput, RefusesAVerifiedBroadcastThatWouldNotFitInMemory) {
  const std::string broadcast = "traffic={kind='broadcast', size='500MB'}";
  const auto input = load(kTomlFiles, {"verify_payload=true", broadcast});
  ASSERT_FALSE(input);
  EXPECT_NE(input.error().message.find("all hosts together may hold 1 GiB"), std::string::npos);
  EXPECT_TRUE(load(kTomlFiles, {"verify_payload=true", broadcast, "traffic.members=1"}));
}

TEST(Rank, ABatchScriptIsOneProcess) {
  const auto rank_count = [](const Files& variables) {
    return find_rank([&](const char* name) {
             return variables.contains(name) ? variables.at(name).c_str() : nullptr;
           })
        .count;
  };
  Files slurm{{"SLURM_JOB_ID", "5"}, {"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "8"}};
  EXPECT_EQ(rank_count(slurm), 1);
  slurm["SLURM_STEP_ID"] = "0";
  EXPECT_EQ(rank_count(slurm), 8);
  EXPECT_EQ(rank_count({{"PMI_RANK", "2"}, {"PMI_SIZE", "3"}}), 3);
}

TEST(Csv, KeepsTextAsText) {
  EXPECT_EQ(to_csv({"", {"a,b", "c"}, {{"=cmd()", -1.5}, {"say \"hi\"\n", NAN}}}),
            "\"a,b\",c\n'=cmd(),-1.5\n\"say \"\"hi\"\"\n\",\n");
}

TEST(Summary, CountsOnlyFinishedFlows) {
  sim::Results results;
  for (int time = 1; time <= 100; ++time) {
    results.flows.push_back(
        {.outcome = sim::Outcome::kFinished, .completion_time = time * 1us, .standalone_time = 1us});
  }
  results.flows.push_back({.outcome = sim::Outcome::kNoRoute});
  const std::vector<sim::Metric> summary = summarize(results);
  EXPECT_EQ(value_in(summary, "fct_mean_us"), 50.5);
  EXPECT_EQ(value_in(summary, "slowdown_p99"), 99);
  EXPECT_EQ(value_in(summary, "flows_unfinished"), 1);
  EXPECT_TRUE(run_warnings(results).at(0).starts_with("1 of 101 flows did not finish: each has no route"));
}

}  // namespace
}  // namespace verbena::sim
