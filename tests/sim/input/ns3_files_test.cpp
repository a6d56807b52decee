#include "files.hpp"
#include "sim/report/fork_files.hpp"

namespace verbena::sim {
namespace {

using namespace std::chrono_literals;

const Files kHpccFiles{
    {"config.txt",
     "TOPOLOGY_FILE topology.txt\nFLOW_FILE flow.txt\nCC_MODE 3\nRATE_AI 50Mb/s\nBUFFER_SIZE 32\n"
     "KMIN_MAP 1 25000000000 100\nKMAX_MAP 1 25000000000 400\nPMAX_MAP 1 25000000000 0.2\n"},
    {"topology.txt", "3 1 2\n2\n0 2 25Gbps 0.001ms 0\n1 2 25Gbps 1500ns 0.01\nFirst line: counts\n"},
    {"flow.txt", "2\n0 1 3 100 4000 2.000001\n1 0 2 200 5000000000 2.5\n"}};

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
  const std::pair<const char*, const char*> changes[] = {
      {"\n", "\n"},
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
      {"0 1 3 100", "0,1,3,100"},
      {"1 0 2 200 5000000000 2.5", "1;0;2;200;5,000,000,000;2,5"},
      {"0 1 3 100 4000 2.000001", R"("0","1","3","100","4000","2,000001")"},
      {"2\n0 1", "Flows of run 7\n2\nsrc dst pg port size start\n0 1"},
      {"2\n0 1", "0 1"},
      {"CC_MODE 3", "CC_MODE 3 (hpcc)"},
      {"CC_MODE 3", "CC_MODE 3#hpcc"},
      {"CC_MODE 3", "CC_MODE,3,,"},
      {"CC_MODE 3\n", "CC_MODE\n3 "},
      {"KMAX_MAP 1 ", "KMAX_MAP 1\n  "},
      {"flow.txt\n", "flow.txt the flows\n"},
      {"flow.txt\n", "\"flow.txt\"\n"}};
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
      {"2.5", "2,500", "flow.txt:3: the comma in '2,500' could mark decimals or thousands"},
      {"2 200 5", "2 5", "flow.txt:3: '1 0 2 5000000000 2.5' has 5 values, and needs 6"},
      {"100 4000 2.000001", "300 2.0 2.4", "flow.txt:2: '0 1 3 300 2.0 2.4' is a row of the DCQCN fork"},
      {"CC_MODE 3", "BYTE_COUNTER 1", "config.txt: this config is for DCQCN (ns3-rdma): "},
      {"CC_MODE 3", "CC_MODE 12", "config.txt:3: CC_MODE: mode '12' is not modelled"},
      {"CC_MODE 3", "NIC_TOTAL_PAUSE_TIME 5",
       "config.txt:3: NIC_TOTAL_PAUSE_TIME: '5' asks for a NIC that stalls"},
      {"3 1 2\n", "3 1 2 2 2\n", "topology.txt:1: '3 1 2 2 2' has 5 values, and needs 3 in HPCC, 6 in SimAI"},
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

TEST(HpccInput, ThresholdsThatAreSetNeedNoMaps) {
  EXPECT_EQ(load(kHpccFiles, {"switch.ecn_min=1KB"}).value().warnings, Warnings());
}

TEST(HpccInput, WarnsWhereNs3WouldReadOtherwise) {
  EXPECT_EQ(load(edited(kHpccFiles, "CC_MODE 3", "CC_MODE 3 7\n# CC_MODE 1")).value().warnings,
            (Warnings{"config.txt:4: this line is taken as a comment, but ns-3 would read its CC_MODE",
                      "config.txt:3: '7' follows the value of CC_MODE, and is ignored"}));
}

TEST(HpccInput, TakesAPathWithASpace) {
  Files files = edited(kHpccFiles, "flow.txt", "my flows.txt");
  files["my flows.txt"] = files["flow.txt"];
  expect_hpcc_sample(load(files));
}

TEST(HpccInput, KeepsATimeOut) { EXPECT_GT(load(kHpccFiles).value().scenario.transport.timeout, 0s); }

std::string output_of(const Input& input, size_t index) {
  const Results results{.flows = {{.flow = {0, 1, 4000, 2s, 3, 100},
                                   .source_port = 10000,
                                   .outcome = Outcome::kFinished,
                                   .completion_time = 9us,
                                   .standalone_time = 6us}},
                        .pauses = {{.time = 2500ms, .node = 2, .port = 1, .pause = true}}};
  return fork_file(input.fork_outputs.at(index).kind, input.scenario, results);
}

TEST(Dialects, ConWeave) {
  Files files =
      edited(kHpccFiles, "CC_MODE 3\n",
             "CC_MODE 3\nFLOWGEN_START_TIME 1.0\nFLOWGEN_STOP_TIME 1.005\nRANDOM_SEED 7\nLINK_DOWN 30 0 2\n"
             "QLEN_MON_FILE q.txt\nQLEN_MON_START 1.0\nQLEN_MON_END 1.0050000000000001\n");
  files["flow.txt"] = "2 \n0 1 3 4000 2.000001000\n0 1 3 5000000000 2.5\n";
  const auto input = load(files);
  expect_hpcc_sample(input);
  const Scenario& scenario = input.value().scenario;
  EXPECT_EQ(scenario.seed, 7);
  EXPECT_EQ(scenario.stop_time, 11005ms);
  EXPECT_EQ(scenario.failures.at(0).time, 1s + 30us);
  EXPECT_EQ(scenario.queue_monitor->end, 1005ms);
  EXPECT_EQ(scenario.queue_monitor->snapshot_interval, 5ms);
  EXPECT_EQ(std::get<FlowList>(scenario.traffic.at(0)).flows.at(1).destination_port, 101);
  EXPECT_EQ(output_of(*input, 0), "0 1 10000 100 4000 2000000000 9000 6000\n");
}

TEST(Dialects, LbModeChoosesThePolicyAndKeepsTheRecovery) {
  const Scenario drill = load(kHpccFiles, {"LB_MODE=2"}).value().scenario;
  EXPECT_EQ(std::pair(drill.routing.balance, drill.routing.samples), std::pair(std::string("adaptive"), 2U));
  EXPECT_EQ(drill.hosts.nic.recovery.mode, engine::Recovery::kGoBackN);
  EXPECT_EQ(load(kHpccFiles, {"LB_MODE=6"}).value().scenario.routing.balance, "flowlet");
  expect_fault(load(kHpccFiles, {"LB_MODE=3"}), "--set LB_MODE=3: LB_MODE: mode '3' (CONGA) is not modelled");
  expect_fault(load(kHpccFiles, {"LB_MODE=9"}),
               "--set LB_MODE=9: LB_MODE: mode '9' (ConWeave) is not modelled");
}

TEST(Dialects, AKeyThatHpccFilesMayBorrowKeepsTheirFormats) {
  const auto input = load(kHpccFiles, {"LB_MODE=0", "ENABLE_IRN=0", "ENABLE_PFC=1"});
  EXPECT_EQ(output_of(input.value(), 0), "0b000001 0b000101 10000 100 4000 2000000000 9000 6000\n");
  EXPECT_EQ(output_of(*input, 1), "2500000000 2 1 2 1\n");
}

TEST(Dialects, Ns3Datacenter) {
  const auto power = load(edited(kHpccFiles, "3 1 2\n", "3 1 1 2\n"));
  EXPECT_EQ(power.value().scenario.topology.links.size(), 2);
  EXPECT_TRUE(power->scenario.quirks.headroom_beyond_buffer);
  EXPECT_NE(power->warnings.at(0).find("CC_MODE 3 is HPCC, not PowerTCP"), std::string::npos);

  const auto reverie = load(edited(kHpccFiles, "3 1 2\n", "3 1 1 2 25000000000 25000000000\n"),
                            {"fctOutFile=a", "pfcOutFile=b"});
  EXPECT_EQ(output_of(reverie.value(), 2),
            "timestamp flowsize fctus basefctus slowdown baserttus priority incastflow\n2.000009 4000 9000 "
            "6000 1.5 5640 3 0\n");
  EXPECT_EQ(output_of(*reverie, 3), "Time NodeId NodeType IfIndex type\n2.5 2 1 2 1\n");
}

TEST(Dialects, SimAi) {
  Files files = edited(kHpccFiles, "TOPOLOGY_FILE topology.txt",
                       "MON_START 0\nGLOBAL_T 0\nSIMULATOR_STOP_TIME 40000000000000.00");
  files["gpus"] =
      "4 2 1 1 4 H100\n2 3\n0 2 2880Gbps 25ns 0\n1 2 2880Gbps 25ns 0\n0 3 25Gbps 1us 0\n1 3 25Gbps 1us 0\n";
  expect_fault(load(files),
               "config.txt:1: 'TOPOLOGY_FILE' is missing (in SimAI, its option -n gives the topology");
  const auto input =
      load(files, {"TOPOLOGY_FILE=gpus", "FLOW_FILE=none", "traffic={kind='permutation', size=1}"});
  ASSERT_TRUE(input) << input.error().message;
  EXPECT_EQ(input->warnings, Warnings{"config.txt: not modelled, and ignored: MON_START"});
  EXPECT_EQ(input->scenario.topology.hosts(), (std::vector<NodeId>{0, 1}));
  EXPECT_EQ(input->scenario.switches.ecn_by_rate.at(gbps(2880)).max_chance, 0);
  EXPECT_EQ(input->scenario.transport.window, Window::kLargestBdp);
  EXPECT_TRUE(std::holds_alternative<Permutation>(input->scenario.traffic.at(0)));
}

TEST(Dialects, AstraSimHasAModeWithoutControl) {
  const auto input = load(edited(kHpccFiles, "CC_MODE 3", "CC_MODE 12\nNIC_TOTAL_PAUSE_TIME 0"));
  EXPECT_EQ(input.value().scenario.transport.congestion.algorithm, "none");
}

}  // namespace
}  // namespace verbena::sim
