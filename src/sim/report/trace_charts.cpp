#include "sim/report/trace_charts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>

namespace verbena::sim {
namespace {

constexpr size_t kMostTraced = 7;

double real(uint64_t count) { return static_cast<double>(count); }

/// Counts from the first packet, in a unit that suits the run.
class TimeAxis {
 public:
  explicit TimeAxis(const Results& results)
      : start_(results.samples.empty() ? Duration(0)
                                       : results.samples.front().time - results.samples.front().interval),
        in_microseconds_(results.end_time - start_ < std::chrono::milliseconds(2)) {}

  Chart chart(const std::string& id, const std::string& title, const std::string& label) const {
    return {id,
            title,
            {fmt::format("Time since the first packet ({})", in_microseconds_ ? "\u00b5s" : "ms")},
            {label},
            {},
            true};
  }
  double at(Duration time) const {
    return std::max(static_cast<double>((time - start_).count()), 0.0) / (in_microseconds_ ? 1e3 : 1e6);
  }

 private:
  Duration start_;
  bool in_microseconds_;
};

template <typename Row>
struct Quantity {
  const char* id;
  const char* title;
  const char* label;
  double (*value)(const Row&);
};

const Quantity<FlowSample> kFlowQuantities[] = {
    {"trace-rate", "Rate of each traced flow", "Allowed rate (Gb/s)",
     [](const FlowSample& one) { return real(one.rate.bits_per_second) / 1e9; }},
    {"trace-window", "Window of each traced flow", "Window (bytes)",
     [](const FlowSample& one) { return real(one.window_bytes); }},
    {"trace-round-trip", "Round trip of each traced flow", "Round trip (\u00b5s)",
     [](const FlowSample& one) -> double {
       return one.round_trip == Duration(0) ? NAN : real(one.round_trip.count()) / 1e3;
     }},
    {"trace-in-flight", "Bytes in flight of each traced flow", "In flight (bytes)",
     [](const FlowSample& one) { return real(one.bytes_in_flight); }},
    {"trace-marks", "Marks of each traced flow", "Marks so far (packets)",
     [](const FlowSample& one) { return real(one.marks); }},
    {"trace-resends", "Resends of each traced flow", "Resends so far (packets)",
     [](const FlowSample& one) { return real(one.resends); }}};

const Quantity<PortSample> kPortQuantities[] = {
    {"trace-queue", "Queue of each traced port", "Queue (bytes)",
     [](const PortSample& one) { return real(one.queue_bytes); }},
    {"trace-load", "Load of each traced port", "Load (% of the link's rate)",
     [](const PortSample& one) { return 100 * one.load; }},
    {"trace-paused", "Pauses of each traced port", "Paused (% of the time)",
     [](const PortSample& one) { return 100 * one.paused; }}};

template <typename Row>
using Traces = std::vector<std::vector<const Row*>>;

/// The rows of each flow or port, by its `key`.
template <typename Row, typename Key>
Traces<Row> separate(const std::vector<Row>& rows, Key key) {
  std::map<uint64_t, std::vector<const Row*>> by_key;
  for (const Row& row : rows) by_key[std::invoke(key, row)].push_back(&row);
  Traces<Row> traces;
  for (auto& entry : by_key) traces.push_back(std::move(entry.second));
  return traces;
}

/// Leaves out a quantity that is always 0, such as the window of a control that has none.
template <typename Row, typename Name>
void add_traces(const Traces<Row>& traces, std::span<const Quantity<Row>> quantities, Name name,
                const TimeAxis& time, Report& report) {
  for (const auto& [id, title, label, value] : quantities) {
    Chart chart = time.chart(id, title, label);
    bool any = false;
    for (const auto& rows : std::span(traces).first(std::min(traces.size(), kMostTraced))) {
      const std::string series = name(*rows.front());
      for (const Row* row : rows) {
        chart.add(series, time.at(row->time), value(*row));
        any |= value(*row) > 0;
      }
    }
    if (any) report.charts.push_back(std::move(chart));
  }
}

void add_fabric_charts(const std::vector<Sample>& samples, const TimeAxis& time, Report& report) {
  Chart queues = time.chart("queues", "Switch queues", "Queue (bytes)");
  Chart pauses = time.chart("pauses", "PFC pauses", "Pauses or ports (count)");
  Chart throughput = time.chart("throughput", "Payload arriving at all hosts", "Throughput (Gb/s)");
  for (const Sample& sample : samples) {
    const double at = time.at(sample.time);
    throughput.add(throughput.y.label, at, 8 * real(sample.payload_bytes) / real(sample.interval.count()));
    queues.add("longest queue", at, real(sample.peak_queue_bytes));
    queues.add("all queues together", at, real(sample.queued_bytes));
    pauses.add("pauses in the interval", at, real(sample.pauses));
    pauses.add("ports paused", at, sample.paused_ports);
  }
  report.charts.insert(report.charts.end(), {queues, pauses, throughput});
}

}  // namespace

void add_time_charts(const Results& results, Report& report) {
  const TimeAxis time(results);
  add_fabric_charts(results.samples, time, report);

  const Traces<FlowSample> flows = separate(results.flow_trace, &FlowSample::flow);
  add_traces<FlowSample>(
      flows, kFlowQuantities, [](const FlowSample& one) { return fmt::format("flow {}", one.flow + 1); },
      time, report);
  if (flows.size() > kMostTraced) {
    report.notes.push_back(
        fmt::format("The plots show the first {} of {} traced flows; trace-flows.csv has all.", kMostTraced,
                    flows.size()));
  }

  Traces<PortSample> ports =
      separate(results.port_trace, [](const PortSample& one) { return uint64_t{one.node} << 32 | one.port; });
  if (ports.size() > kMostTraced) {
    report.notes.push_back(
        fmt::format("The plots show the {} of {} traced ports that queued most; trace-ports.csv has all.",
                    kMostTraced, ports.size()));
    std::map<const PortSample*, double> queued;
    for (const auto& rows : ports) {
      for (const PortSample* row : rows) queued[rows.front()] += real(row->queue_bytes) + row->load;
    }
    std::ranges::stable_sort(ports, std::greater(), [&](const auto& rows) { return queued[rows.front()]; });
  }
  std::map<std::pair<NodeId, NodeId>, int> parallel;
  for (const auto& rows : ports) ++parallel[{rows.front()->node, rows.front()->peer}];
  const auto port_name = [&](const PortSample& one) {
    return fmt::format("{} to {}{}", one.node, one.peer,
                       parallel[{one.node, one.peer}] > 1 ? fmt::format(", port {}", one.port) : "");
  };
  add_traces<PortSample>(ports, kPortQuantities, port_name, time, report);
}

}  // namespace verbena::sim
