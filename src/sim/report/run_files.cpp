#include "sim/report/run_files.hpp"

#include <algorithm>
#include <map>

#include "core/base/bad_input.hpp"
#include "sim/report/figure_files.hpp"
#include "sim/report/fork_files.hpp"
#include "sim/report/json.hpp"
#include "sim/report/programs.hpp"
#include "sim/report/run_report.hpp"
#include "sim/report/summary.hpp"
#include "sim/report/trace_files.hpp"

namespace verbena::sim {
namespace {

// These tables hold only numbers and our own words, and can have millions of rows, so they skip Table.

std::string flows_csv(const Input&, const Results& results) {
  std::string csv =
      "flow,traffic,source,destination,priority,bytes,start_ns,outcome,fct_ns,standalone_ns,slowdown,"
      "bytes_delivered,packets_resent\n";
  size_t number = 0;
  for (const FlowResult& one : results.flows) {
    const Flow& flow = one.flow;
    const std::string times = one.outcome != Outcome::kFinished
                                  ? ",,"
                                  : fmt::format("{},{},{:.6g}", one.completion_time.count(),
                                                one.standalone_time.count(), slowdown(one));
    csv += fmt::format("{},{},{},{},{},{},{},{},{},{},{}\n", ++number, one.traffic + 1, flow.source,
                       flow.destination, flow.priority, flow.bytes, flow.start.count(), name(one.outcome),
                       times, one.bytes_delivered, one.packets_resent);
  }
  return csv;
}

std::string ports_csv(const Input&, const Results& results) {
  std::string csv =
      "node,port,peer,rate_bps,packets_sent,bytes_sent,packets_marked,packets_dropped,peak_queue_bytes,"
      "pauses_received,paused_ns\n";
  for (const PortResult& port : results.ports) {
    csv += fmt::format("{},{},{},{},{},{},{},{},{},{},{}\n", port.node, port.port, port.peer,
                       port.rate.bits_per_second, port.packets_sent, port.bytes_sent, port.packets_marked,
                       port.packets_dropped, port.peak_queue_bytes, port.pauses_received,
                       port.paused_time.count());
  }
  return csv;
}

std::string timeline_csv(const Input&, const Results& results) {
  std::string csv = "time_ns,interval_ns,payload_bytes,peak_queue_bytes,queued_bytes,pauses,paused_ports\n";
  for (const Sample& sample : results.samples) {
    csv += fmt::format("{},{},{},{},{},{},{}\n", sample.time.count(), sample.interval.count(),
                       sample.payload_bytes, sample.peak_queue_bytes, sample.queued_bytes, sample.pauses,
                       sample.paused_ports);
  }
  return csv;
}

std::string pauses_csv(const Input&, const Results& results) {
  std::string csv = "time_ns,node,port,priority,event\n";
  for (const PauseEvent& event : results.pauses) {
    csv += fmt::format("{},{},{},{},{}\n", event.time.count(), event.node, event.port, event.priority,
                       event.pause ? "pause" : "resume");
  }
  return csv;
}

constexpr std::pair<const char*, std::string (*)(const Input&, const Results&)> kRunFiles[] = {
    {"flows.csv", flows_csv},
    {"ports.csv", ports_csv},
    {"timeline.csv", timeline_csv},
    {"pauses.csv", pauses_csv},
};
constexpr const char* kPageName = "report.html";
constexpr const char* kSummaryName = "summary.json";

}  // namespace

Result<> prepare_outputs(const Input& input, const std::filesystem::path& folder) {
  OutputPlan plan;
  plan.protect(input);
  for (const ForkOutput& output : input.fork_outputs) {
    if (const auto added = plan.add(output.path); !added)
      return bad_input(fail_at(output.where, added.error().message));
  }
  if (folder.empty()) return {};
  Result<> result = prepare_figures(folder);
  for (const char* name : {kPageName, kSummaryName})
    result = result.and_then([&] { return plan.add(folder / name); });
  for (const auto& file : kRunFiles) result = result.and_then([&] { return plan.add(folder / file.first); });
  for (const char* name : trace_names(input))
    result = result.and_then([&] { return plan.add(folder / name); });
  return result;
}

Result<> write_fork_outputs(const Input& input, const Results& results) {
  FileSet files;
  for (const ForkOutput& output : input.fork_outputs) {
    files.add(output.path, fork_file(output.kind, input.scenario, results));
  }
  return files.commit();
}

Result<> write_run_folder(const Input& input, const Results& results, const std::filesystem::path& folder) {
  FileSet files;
  for (const auto& [name, contents] : kRunFiles) files.add(folder / name, contents(input, results));
  if (!results.programs.empty()) {
    files.add(folder / "programs.csv", to_csv(program_table(results)));
    files.add(folder / "queue-pairs.csv", to_csv(queue_pair_table(results)));
  }
  add_traces(files, input, results, folder);
  const Report report = run_report(input, results);
  files.add(folder / kPageName, to_page(report));
  files.add(folder / kSummaryName, run_json(input, results));
  return commit_with_figures(files, report.charts, folder).map([&] { remove_old_traces(input, folder); });
}

}  // namespace verbena::sim
