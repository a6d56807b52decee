// The only file that sees nlohmann-json.

#include "sim/report/json.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/base/version.hpp"
#include "sim/report/summary.hpp"

namespace verbena::sim {
namespace {

using Json = nlohmann::ordered_json;

/// Users' text need not be valid UTF-8.
std::string dump(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

Json json_number(double value) {
  return value == std::floor(value) && std::abs(value) < 0x1p53 ? Json(static_cast<int64_t>(value))
                                                                : Json(value);
}

Json json_metrics(const std::vector<Metric>& metrics) {
  Json object = Json::object();
  for (const Metric& metric : metrics) {
    if (!std::isinf(metric.value)) object[metric.name] = json_number(metric.value);
  }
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

/// Metrics that are endless are left out of `key`, and named in "endless".
void add_marked_metrics(Json& json, const char* key, const std::vector<Metric>& metrics) {
  json[key] = json_metrics(metrics);
  json["lower_bounds"] = json["endless"] = Json::array();
  for (const Metric& metric : metrics) {
    if (metric.lower_bound) json["lower_bounds"].push_back(metric.name);
    if (std::isinf(metric.value)) json["endless"].push_back(metric.name);
  }
}

std::vector<Metric> read_summary(const Json& json) {
  const auto names = [&](const char* key) { return json.value(key, std::vector<std::string>()); };
  const std::vector<std::string> lower_bounds = names("lower_bounds");
  std::vector<Metric> summary;
  for (const auto& [name, value] : json.at("summary").items()) {
    // They stand with the other figures of flows, before the totals.
    for (const std::string& endless : name == "packets_sent" ? names("endless") : std::vector<std::string>())
      summary.push_back({endless, INFINITY});
    summary.push_back(
        {name, value.is_null() ? NAN : value.get<double>(), std::ranges::count(lower_bounds, name) > 0});
  }
  return summary;
}

// JSON has no infinity, so what is endless is null.

double endless_if_null(const Json& value) { return value.is_null() ? INFINITY : value.get<double>(); }

constexpr std::pair<const char*, Measure SizeGroup::*> kGroupPercentiles[] = {
    {"p50", &SizeGroup::median}, {"p95", &SizeGroup::p95}, {"p99", &SizeGroup::p99}};

Json json_profile(const FlowProfile& profile) {
  Json groups = Json::array();
  for (const SizeGroup& group : profile.by_size) {
    Json& row = groups.emplace_back(Json{{"bytes", group.bytes}});
    for (const auto& [name, member] : kGroupPercentiles) {
      row[name] = (group.*member).value;
      if ((group.*member).lower_bound) row["lower_bounds"].push_back(name);
    }
  }
  return {{"slowdown_by_size", groups},
          {"shares", profile.shares},
          {"fct_us", profile.times_us},
          {"slowdown", profile.slowdowns},
          {"lower_bounds", profile.lower_bounds}};
}

FlowProfile read_profile(const Json& json) {
  FlowProfile profile{.lower_bounds = json.at("lower_bounds")};
  for (const Json& row : json.at("slowdown_by_size")) {
    SizeGroup& group = profile.by_size.emplace_back(SizeGroup{row.at("bytes")});
    const auto lower_bounds = row.value("lower_bounds", std::vector<std::string>());
    for (const auto& [name, member] : kGroupPercentiles)
      group.*member = {endless_if_null(row.at(name)), std::ranges::count(lower_bounds, name) > 0};
  }
  for (size_t index = 0; index < json.at("shares").size(); ++index) {
    profile.shares.push_back(json.at("shares").at(index));
    profile.times_us.push_back(endless_if_null(json.at("fct_us").at(index)));
    profile.slowdowns.push_back(endless_if_null(json.at("slowdown").at(index)));
  }
  return profile;
}

}  // namespace

std::string run_json(const Input& input, const Results& results) {
  Json json = json_header();
  json["title"] = input.title;
  json["seed"] = input.scenario.seed;
  json["partial"] = results.partial;
  add_marked_metrics(json, "summary", summarize(results));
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
  json["distributions"] = json_profile(profile_flows(results));
  return dump(json);
}

std::optional<PointResult> parse_run_json(const std::string& text) {
  try {
    const Json json = Json::parse(text);
    if (json.at("format") != kResultsFormat) return std::nullopt;
    PointResult result{json.at("seed"), read_summary(json), json.at("warnings")};
    if (json.contains("distributions")) result.profile = read_profile(json.at("distributions"));
    return result;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

std::string sweep_json(const Origin& origin, const Table& table, bool partial) {
  Json json = json_header();
  json["partial"] = partial;
  json["scenario"] = json_origin(origin);
  json["points"] = Json::array();
  for (const std::vector<Cell>& row : table.rows) {
    Json& point = json["points"].emplace_back();
    for (size_t column = 0; column < row.size(); ++column) {
      const double* number = number_in(row[column]);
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

}  // namespace verbena::sim
