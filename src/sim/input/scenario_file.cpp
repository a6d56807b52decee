// A TOML scenario as a whole.

#include "sim/input/traffic_kind.hpp"

namespace verbena::sim {
namespace {

/// The file's own keys, then its chosen variant, then the settings: the later wins.
Result<> apply_overrides(Node& document, const std::vector<Setting>& settings) {
  std::optional<Setting> choice;
  if (const Node* named = document.find("variant")) choice = {"variant", value_text(*named), named->where};
  for (const Setting& setting : settings) {
    if (setting.key == "variant") choice = setting;
  }
  std::vector<Setting> overrides;
  if (choice) {
    const Node* variants = document.find("variants");
    if (variants == nullptr) return fail_at(choice->where, "the scenario has no [variants.NAME] tables");
    std::vector<std::string> names;
    for (const Node& variant : variants->children) names.push_back(variant.key);
    const auto index = Section::parse_choice(choice->value, names);
    if (!index) return fail_at(choice->where, "variant: " + index.error().message);
    overrides = settings_in(variants->children[*index]);
  }
  overrides.insert(overrides.end(), settings.begin(), settings.end());
  for (const Setting& setting : overrides) {
    if (auto set = apply(setting, document); !set) return set;
  }
  return {};
}

void read_format(Section& root) {
  if (!root.has("format"))
    root.complain("", fmt::format("a scenario starts with: format = {}", kScenarioFormat));
  uint64_t format = kScenarioFormat;
  root.count("format", format);
  if (format != kScenarioFormat) {
    root.complain("format", fmt::format("this Verbena reads format {}, not {}", kScenarioFormat, format));
  }
}

/// Of the latest traffic. It counts from that traffic's start.
void read_warm_up(Section& entry, Scenario& scenario) {
  Duration warm_up{0};
  if (!entry.duration("warm_up", warm_up)) return;
  Duration start{0};
  if (entry.was_read("start")) entry.duration("start", start);
  scenario.warm_up_overrides[static_cast<uint32_t>(scenario.traffic.size() - 1)] = start + warm_up;
}

}  // namespace

void read_traffic(Section& entry, const Loader& loader) {
  static const std::vector<TrafficKind> kinds = all_traffic_kinds();
  std::vector<std::string> names;
  names.reserve(kinds.size());
  for (const TrafficKind& kind : kinds) names.push_back(kind.name);
  size_t index = 0;
  entry.require({"kind"});
  read_traffic_congestion(entry, loader);
  if (entry.read("kind", index, [&](std::string_view text) { return Section::parse_choice(text, names); })) {
    loader.scenario().traffic.push_back(kinds[index].read(entry, loader));
    read_warm_up(entry, loader.scenario());
  }
  if (!entry.ok() || !loader.scenario().verify_payload) return;
  if (const auto valid = validate(loader.scenario()); !valid) entry.complain("size", valid.error().message);
}

Result<> load_scenario_file(const Loader& loader) {
  auto document = parse_toml(loader.input.file);
  if (!document) return failure_of(document);
  if (auto applied = apply_overrides(*document, loader.input.settings); !applied) return applied;

  Reading reading;
  Section root(*document, "", reading);
  read_format(root);
  root.text("title", loader.input.title);
  for (const char* read_elsewhere : {"variant", "variants", "sweep", "quick"}) root.find(read_elsewhere);
  Scenario (*preset)() = [] { return Scenario{}; };
  root.choice("preset", preset, {{"roce", preset}, {"ns3", ns3_scenario}, {"uet", uet_scenario}});
  loader.scenario() = preset();
  loader.scenario().topology.nodes = {NodeKind::kHost};  // So that the settings can be validated alone.
  read_settings(root, loader);

  root.require({"topology"});
  if (!root.has("program")) root.require({"traffic"});
  read_topology(root.section("topology"), loader);
  read_exceptions(root, loader);
  read_programs(root, loader);
  read_trace(root.section("trace"), loader);
  for (Section& entry : root.sections("traffic")) read_traffic(entry, loader);
  if (loader.scenario().traffic.empty() && loader.scenario().programs.entries.empty())
    root.complain("traffic", "the list is empty");
  return finish(*document, reading);
}

}  // namespace verbena::sim
