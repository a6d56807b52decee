// The only file that sees nlohmann-json.

#include "sim/report/json.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/base/version.hpp"
#include "sim/report/summary.hpp"

namespace verbena::sim {
namespace {

using Json = nlohmann::ordered_json;

/// Users' text need not be valid UTF-8.
std::string dump(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json json_number(double value) {
  return value == std::floor(value) && std::abs(value) < 0x1p53 ? Json(static_cast<int64_t>(value))
                                                                : Json(value);
}

Json json_metrics(const std::vector<Metric>& metrics) {
  Json object = Json::object();
  for (const Metric& metric : metrics) object[metric.name] = json_number(metric.value);
  return object;
}

Json json_header() { return {{"format", kResultsFormat}, {"version", version()}}; }

Json json_origin(const Origin& origin) {
  return {{"file", origin.name}, {"settings", origin.settings}, {"text", origin.text}};
}

Json json_packets(const PacketTotals& packets) {
  return {{"sent", packets.sent},
          {"delivered", packets.delivered},
          {"lost_on_links", packets.lost_on_links},
          {"lost_to_failures", packets.lost_to_failures},
          {"dropped_buffer_full", packets.dropped_buffer_full},
          {"dropped_no_route", packets.dropped_no_route},
          {"in_flight", packets.in_flight}};
}

Json json_axis(const Axis& axis) {
  return {{"label", axis.label}, {"logarithmic", axis.logarithmic}, {"categories", axis.categories}};
}

}  // namespace

std::string run_json(const Input& input, const Results& results) {
  Json json = json_header();
  json["title"] = input.title;
  json["seed"] = input.scenario.seed;
  json["summary"] = json_metrics(summarize(results));
  Json& outcomes = json["outcomes"] = Json::object();
  std::map<Outcome, uint64_t> counts;
  for (const FlowResult& flow : results.flows) ++counts[flow.outcome];
  for (const auto& [outcome, count] : counts) outcomes[std::string(name(outcome))] = count;
  json["packets"] = json_packets(results.packets);
  for (const engine::CounterField& field : engine::counter_fields()) {
    json["counters"][std::string(field.name)] = results.engine.*field.value;
  }
  json["deadlock"] = nullptr;
  if (const auto& deadlock = results.deadlock) {
    json["deadlock"] = {{"time_ns", deadlock->time.count()},
                        {"priority", deadlock->priority},
                        {"switches", deadlock->switches}};
  }
  json["warnings"] = input.warnings;
  for (const std::string& warning : run_warnings(results)) json["warnings"].push_back(warning);
  json["scenario"] = json_origin({input.file.name, input.file.contents, assignments(input.settings)});
  Json& sources = json["scenario"]["reads"] = Json::array();
  for (const SourceFile& source : input.sources) {
    sources.push_back({{"file", source.path}, {"bytes", source.bytes}, {"blake2b", source.checksum}});
  }
  return dump(json);
}

std::optional<PointResult> parse_run_json(const std::string& text) {
  try {
    const Json json = Json::parse(text);
    if (json.at("format") != kResultsFormat) return std::nullopt;
    PointResult result{.seed = json.at("seed"), .warnings = json.at("warnings")};
    for (const auto& [name, value] : json.at("summary").items()) {
      result.summary.push_back({name, value.is_null() ? NAN : value.get<double>()});
    }
    return result;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

std::string sweep_json(const Origin& origin, const Table& table) {
  Json json = json_header();
  json["scenario"] = json_origin(origin);
  for (const std::vector<Cell>& row : table.rows) {
    Json& point = json["points"].emplace_back();
    for (size_t column = 0; column < row.size(); ++column) {
      const double* number = std::get_if<double>(&row[column]);
      point[table.columns[column]] = number != nullptr ? json_number(*number) : Json(show(row[column]));
    }
  }
  return dump(json);
}

std::string experiment_json(const std::string& name, bool quick, const std::vector<Metric>& figures,
                            const Report& report) {
  Json json = json_header();
  json["experiment"] = name;
  json["quick"] = quick;
  json["figures"] = json_metrics(figures);
  json["warnings"] = report.warnings;
  for (const Origin& origin : report.origins) json["scenarios"].push_back(json_origin(origin));
  return dump(json);
}

std::string charts_json(const std::vector<Chart>& charts) {
  Json json = Json::array();
  for (const Chart& chart : charts) {
    Json series = Json::array();
    for (const Series& one : chart.series) series.push_back({{"name", one.name}, {"points", one.points}});
    json.push_back({{"x", json_axis(chart.x)}, {"y", json_axis(chart.y)}, {"series", series}});
  }
  std::string text;
  for (const char letter : dump(json, -1)) text += letter == '<' ? "\\u003c" : std::string(1, letter);
  return text;
}

}  // namespace verbena::sim
