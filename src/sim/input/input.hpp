#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sim/input/document.hpp"
#include "sim/input/ns3/outputs.hpp"
#include "sim/model/scenario.hpp"

namespace verbena::sim {

/// The version of the TOML format that this program reads.
inline constexpr uint64_t kScenarioFormat = 1;

/// A file that a scenario refers to.
struct SourceFile {
  std::string path;
  uint64_t bytes = 0;
  std::string checksum;
};

/// A valid scenario, and where it came from.
struct Input {
  Text file;
  std::vector<Setting> settings;
  std::vector<SourceFile> sources;
  std::string title;
  Scenario scenario;
  std::vector<ForkOutput> fork_outputs;
  Warnings warnings;
};

/// Reads a TOML scenario or an ns-3 fork's config.txt, with `settings` laid over it. It touches nothing but
/// `read`.
Result<Input> parse_input(const Text& file, const std::vector<Setting>& settings, const FileReader& read);
bool is_toml(const Text& file);
/// Its size and seed, in a few words.
std::string describe(const Scenario& scenario);

/// BLAKE2b, as b2sum prints it.
std::string checksum_of(std::string_view bytes);

}  // namespace verbena::sim
