#include "sim/input/ns3/dialects.hpp"

namespace verbena::sim {
namespace {

using namespace std::chrono_literals;
using Format = ForkOutput::Kind;

void conweave_defaults(Scenario& scenario) {
  scenario.stop_time = 12500ms;
  scenario.transport.timeout = 4ms;
  scenario.transport.congestion.value<uint32_t>("dcqcn.fast_recovery_steps") = 1;
  scenario.switches.alpha = 1.0 / 16;
  scenario.quirks.acks_ignore_pause = true;
  scenario.quirks.same_alpha_for_all = true;
}

void datacenter_defaults(Scenario& scenario) {
  scenario.quirks.same_alpha_for_all = true;
  scenario.quirks.headroom_beyond_buffer = true;
}

std::vector<Dialect> make_dialects() {
  const Dialect::Output completions{"FCT_OUTPUT_FILE", Format::kCompletions, "fct.txt"};
  const Dialect::Output pauses{"PFC_OUTPUT_FILE", Format::kPauses, "pfc.txt"};
  const Dialect::Output queues{"QLEN_MON_FILE", Format::kQueues};
  return {
      {.name = "HPCC",
       .topology_header = {"nodes", "switches", "links"},
       .flow_columns = {"source", "destination", "priority", "port", "bytes", "start time"},
       .outputs = {completions, pauses, queues}},
      {.name = "ConWeave",
       .own_keys = {"FLOWGEN_START_TIME", "FLOWGEN_STOP_TIME", "UPLINK_MON_FILE", "SW_MONITORING_INTERVAL"},
       .flow_columns = {"source", "destination", "priority", "bytes", "start time"},
       .outputs = {{"FCT_OUTPUT_FILE", Format::kCompletionsByNode, "fct.txt"},
                   pauses,
                   queues,
                   {"UPLINK_MON_FILE", Format::kUplinks}},
       .set_defaults = conweave_defaults,
       .monitor_unit = 1s},
      {.name = "SimAI",
       .own_keys = {"MON_START", "MON_END", "BW_MON_FILE", "RATE_MON_FILE", "QP_MON_INTERVAL"},
       .topology_header = {"nodes", "GPUs of a server", "NVSwitches", "switches", "links", "gpu"},
       .outputs = {completions, pauses},
       .always_global_round_trip = true,
       .other_inputs = "its option -n gives the topology, and a training workload the traffic"},
      {.name = "astra-sim",
       .own_keys = {"NIC_TOTAL_PAUSE_TIME"},
       .outputs = {completions, pauses},
       .modes_without_control = {0, 12},
       .other_inputs = "a training workload gives the traffic"},
      {.name = "PowerTCP (ns3-datacenter)",
       .topology_header = {"nodes", "switches", "leaves", "links"},
       .outputs = {completions, pauses, queues},
       .set_defaults = datacenter_defaults,
       .caveat =
           "its programs take the algorithm and the window from their options. Here CC_MODE, HAS_WIN and "
           "VAR_WIN count, and CC_MODE 3 is HPCC, not PowerTCP"},
      {.name = "Reverie (ns3-datacenter)",
       .topology_header = {"nodes", "switches", "leaves", "links", "host rate", "fabric rate"},
       .outputs = {completions,
                   pauses,
                   queues,
                   {"FCTOUTFILE", Format::kCompletionTable},
                   {"PFCOUTFILE", Format::kPauseTable}},
       .set_defaults = datacenter_defaults,
       .caveat =
           "its program takes the algorithm, the window, the buffer and the traffic from its options. Here "
           "the config's keys count, and buffers are shared by dynamic thresholds"},
      {.name = "DCQCN (ns3-rdma)",
       .own_keys = {"SEND_IN_CHUNKS", "NP_SAMPLING_INTERVAL", "CNP_INTERVAL", "BYTE_COUNTER",
                    "PACKET_LEVEL_ECMP"},
       .refusal =
           "its byte counter, timed CNPs and flows that stop at a time are not modelled; the HPCC fork's "
           "config with CC_MODE 1 runs DCQCN"}};
}

}  // namespace

std::span<const Dialect> dialects() {
  static const std::vector<Dialect> all = make_dialects();
  return all;
}

}  // namespace verbena::sim
