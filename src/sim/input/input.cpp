#include "sim/input/input.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sodium.h>

#include "sim/input/htsim/htsim.hpp"
#include "sim/input/loader.hpp"
#include "sim/input/ns3/tables.hpp"

namespace verbena::sim {

std::string checksum_of(std::string_view bytes) {
  std::array<unsigned char, crypto_generichash_BYTES_MAX> digest{};
  crypto_generichash(digest.data(), digest.size(), reinterpret_cast<const unsigned char*>(bytes.data()),
                     bytes.size(), nullptr, 0);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::optional<Text> Loader::open(Section& section, std::string_view key) const {
  std::string name;
  if (!section.text(key, name)) return std::nullopt;
  // A path typed on the command line counts from the current folder.
  const bool typed = section.where(key).starts_with("--");
  const std::string path = typed ? name : (folder / name).string();
  auto contents = read(path);
  if (!contents) {
    const bool from_here = folder.empty() && std::filesystem::path(name).is_relative();
    section.complain(key,
                     contents.error().message + (from_here ? " (paths count from the current folder)" : ""));
    return std::nullopt;
  }
  input.sources.push_back({path, contents->size(), checksum_of(*contents)});
  return Text{path, std::move(*contents)};
}

void Loader::read_topology_file(Section& section, std::string_view key) const {
  read_file(section, key, scenario().topology, [&](const Text& text) {
    if (is_htsim_file(text)) return parse_htsim_topology(text);
    return parse_ns3_topology(text, input.warnings).map([](TopologyFile file) {
      return std::move(file.topology);
    });
  });
}

Traffic Loader::read_flow_file(Section& section, std::string_view key) const {
  Traffic traffic;
  read_file(section, key, traffic, [&](const Text& text) -> Result<Traffic> {
    if (!is_htsim_file(text)) return parse_ns3_flows(text, topology(), input.warnings);
    return parse_connection_matrix(text, topology(), input.warnings).map([&](ConnectionMatrix matrix) {
      std::ranges::copy(matrix.failures, std::back_inserter(scenario().failures));
      return std::move(matrix.traffic);
    });
  });
  return traffic;
}

void Loader::read_validated(Section& section, const std::function<void()>& read_keys) const {
  section.read_checked(read_keys, [&] { return validate(scenario()); });
}

std::string describe(const Scenario& scenario) {
  const Topology& topology = scenario.topology;
  const size_t hosts = topology.hosts().size();
  const size_t switches = topology.nodes.size() - hosts;
  return fmt::format("{} hosts, {} switch{}, {} links, seed {}", hosts, switches, switches == 1 ? "" : "es",
                     topology.links.size(), scenario.seed);
}

bool is_toml(const Text& file) {
  if (file.name.ends_with(".toml")) return true;
  const std::string plain = plain_text(file).value_or("");
  const std::string_view first = Rows(file.name, plain).next().value_or(Row{}).text;
  const bool upper_case = !first.empty() && first.front() >= 'A' && first.front() <= 'Z';
  return !upper_case && first.find_first_of("=[") != std::string_view::npos;
}

Result<Input> parse_input(const Text& file, const std::vector<Setting>& settings, const FileReader& read) {
  Input input{.file = file, .settings = settings, .title = file.name};
  const Result<> loaded =
      is_toml(file) ? load_scenario_file({input, read, std::filesystem::path(file.name).parent_path()})
                    : load_ns3_config({input, read, ""});
  if (!loaded) return failure_of(loaded);
  if (const auto valid = validate(input.scenario); !valid) return fail_at(file.name, valid.error().message);
  return input;
}

}  // namespace verbena::sim
