#include "sim/input/input.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "files.hpp"
#include "sim/experiments/grid.hpp"
#include "sim/experiments/workers.hpp"
#include "sim/report/report.hpp"

namespace verbena::sim {
namespace {

using namespace std::chrono_literals;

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

TEST(Rank, TheTasksOfAnArrayShareTheGrid) {
  const auto place = [](Files variables, const Files& more = {}) {
    variables.insert(more.begin(), more.end());
    const Rank rank = find_rank(
        [&](const char* name) { return variables.contains(name) ? variables.at(name).c_str() : nullptr; });
    return std::tuple(rank.index, rank.count, rank.start);
  };
  const Files array{{"SLURM_JOB_ID", "5"},
                    {"SLURM_ARRAY_TASK_ID", "7"},
                    {"SLURM_ARRAY_TASK_COUNT", "4"},
                    {"SLURM_ARRAY_TASK_MIN", "1"},
                    {"SLURM_ARRAY_TASK_MAX", "10"}};
  EXPECT_EQ(place(array, {{"SLURM_ARRAY_TASK_STEP", "3"}}), std::tuple(2, 4, 0));
  EXPECT_EQ(place(array, {{"SLURM_ARRAY_TASK_STEP", "3"}, {"PMI_RANK", "1"}, {"PMI_SIZE", "2"}}),
            std::tuple(5, 8, 0));
  EXPECT_EQ(place(array), std::tuple(0, 1, 0.6));
}

TEST(TomlInput, AnEmptyTableInAVariantRestoresTheDefaults) {
  const Files files = edited(kTomlFiles, "[variants.slow]",
                             "[[failure]]\na = 1\ntime = 0\n[variants.plain]\nfailure = "
                             "{}\n[variants.plain.transport]\n[variants.slow]");
  EXPECT_EQ(load(files).value().scenario.failures.size(), 1);
  const Scenario plain = load(files, {"variant=plain"}).value().scenario;
  EXPECT_EQ(plain.transport.mtu, TransportSettings().mtu);
  EXPECT_TRUE(plain.failures.empty());
}

TEST(TomlInput, AWarmUpOfTrafficCountsFromItsStart) {
  const Scenario own =
      load(kTomlFiles, {"warm_up=1ms", "traffic.start=2ms", "traffic.warm_up=3ms"}).value().scenario;
  EXPECT_EQ(own.warm_up_overrides.at(0), 5ms);
  const Scenario loop =
      load(kTomlFiles, {"warm_up=3ms", "traffic={kind='closed-loop', start='1ms'}"}).value().scenario;
  EXPECT_EQ(std::get<ClosedLoop>(loop.traffic.at(0)).warm_up, 2ms);
}

TEST(Csv, KeepsTextAsText) {
  EXPECT_EQ(to_csv({"", {"a,b", "c"}, {{"=cmd()", -1.5}, {"say \"hi\"\n", NAN}}}),
            "\"a,b\",c\n'=cmd(),-1.5\n\"say \"\"hi\"\"\n\",\n");
}

}  // namespace
}  // namespace verbena::sim
