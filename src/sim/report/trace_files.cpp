#include "sim/report/trace_files.hpp"
#include <algorithm>
#include <array>
#include <fstream>
#include "core/base/bad_input.hpp"
#include "core/base/units.hpp"

namespace verbena::sim {
namespace {

constexpr size_t kCaptureBatchBytes = 1 << 20;

Result<Link> choose_link(const Scenario& scenario, const std::optional<std::string>& text) {
  const std::vector<Link>& links = scenario.topology.links;
  if (links.empty()) return fail("--pcap: the topology has no link");
  if (!text) return links[scenario.trace.ports.empty() ? 0 : scenario.trace.ports[0] / 2];
  const std::vector<std::string_view> ends = split(*text, "->, ");
  if (ends.size() != 2 || !parse_count(ends[0]) || !parse_count(ends[1])) {
    return fail("--pcap-link: '{}' is not two nodes, like 0-17", *text);
  }
  const uint64_t a = *parse_count(ends[0]);
  const uint64_t b = *parse_count(ends[1]);
  const auto found = std::ranges::find_if(
      links, [&](const Link& link) { return (link.a == a && link.b == b) || (link.a == b && link.b == a); });
  if (found == links.end()) return fail("--pcap-link: no link joins nodes {} and {}", a, b);
  return *found;
}

/// Nothing for 0, which stands for what a sender does not have.
std::string unless_zero(uint64_t value) { return value == 0 ? "" : std::to_string(value); }

std::string trace_flows_csv(const Results& results) {
  std::string csv =
      "time_ns,flow,rate_bps,window_bytes,round_trip_ns,bytes_in_flight,marks,resends,bytes_sent\n";
  for (const FlowSample& sample : results.flow_trace) {
    csv += fmt::format("{},{},{},{},{},{},{},{},{}\n", sample.time.count(), sample.flow + 1,
                       sample.rate.bits_per_second, unless_zero(sample.window_bytes),
                       unless_zero(sample.round_trip.count()), sample.bytes_in_flight, sample.marks,
                       sample.resends, sample.bytes_sent);
  }
  return csv;
}

std::string trace_ports_csv(const Results& results) {
  std::string csv = "time_ns,node,port,peer,queue_bytes,load,pauses,paused_share\n";
  for (const PortSample& sample : results.port_trace) {
    csv += fmt::format("{},{},{},{},{},{:.4g},{},{:.4g}\n", sample.time.count(), sample.node, sample.port,
                       sample.peer, sample.queue_bytes, sample.load, sample.pauses, sample.paused);
  }
  return csv;
}

struct TraceFile {
  const char* name;
  std::string (*contents)(const Results&);
  bool wanted;
};

std::array<TraceFile, 2> trace_files(const Input& input) {
  const TraceSettings& trace = input.scenario.trace;
  return {{{"trace-flows.csv", trace_flows_csv, !trace.flows.empty()},
           {"trace-ports.csv", trace_ports_csv, !trace.ports.empty()}}};
}

}  // namespace

std::vector<const char*> trace_names(const Input& input) {
  std::vector<const char*> names;
  for (const TraceFile& file : trace_files(input)) {
    if (file.wanted) names.push_back(file.name);
  }
  return names;
}

void add_traces(FileSet& files, const Input& input, const Results& results,
                const std::filesystem::path& folder) {
  for (const TraceFile& file : trace_files(input)) {
    if (file.wanted) files.add(folder / file.name, file.contents(results));
  }
}

void remove_old_traces(const Input& input, const std::filesystem::path& folder) {
  for (const TraceFile& file : trace_files(input)) {
    std::error_code ignored;
    if (file.wanted || !is_regular_file(folder / file.name, ignored)) continue;
    std::string heading;
    std::getline(std::ifstream(folder / file.name), heading);
    if (heading + '\n' == file.contents({})) remove(folder / file.name, ignored);
  }
}

Result<> CaptureFile::attach(Input& input, const std::optional<std::string>& path,
                             const std::optional<std::string>& link) {
  if (!path) return link ? bad_input(fail("--pcap-link goes with --pcap FILE")) : Result<>();
  const Result<Link> chosen = choose_link(input.scenario, link);
  if (!chosen) return as_input(Result<>(failure_of(chosen)));
  OutputPlan plan;
  plan.protect(input);
  if (auto opened = plan.add(*path).and_then([&] { return as_input(file_.open(*path)); }); !opened)
    return opened;
  attached_ = true;
  input.scenario.capture = {chosen->a, chosen->b, [this](std::string_view bytes) {
                              pending_ += bytes;
                              if (pending_.size() >= kCaptureBatchBytes) flush();
                            }};
  return {};
}

void CaptureFile::flush() {
  if (result_) result_ = file_.append(pending_);
  pending_.clear();
}

Result<> CaptureFile::commit() {
  if (!attached_) return {};
  flush();
  return result_.and_then([this] { return file_.commit(); });
}

}  // namespace verbena::sim
