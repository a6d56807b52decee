#include "tools/cli/study_options.hpp"

#include <algorithm>

#include "tools/common/installation.hpp"

namespace verbena::tools {
namespace {

/// As FILE takes them: "incast" with no `folder`, and "melo/loss" with "melo".
std::vector<std::string> shipped_names(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(shipped_scenarios() / folder, ignored)) {
    if (entry.path().extension() == ".toml") names.push_back(folder / entry.path().stem());
  }
  std::ranges::sort(names);
  return names;
}

std::vector<std::string> example_names() { return shipped_names(""); }

/// What ships in the folder that `name` is, or is in. Nothing for a path that leads elsewhere.
std::string describe_shipped(const std::filesystem::path& name) {
  if (name.is_absolute() || name.native().starts_with('.')) return "";
  std::vector<std::string> names = shipped_names(name);
  if (names.empty()) names = shipped_names(name.parent_path());
  return names.empty() ? "" : "; name a file, or one of " + sim::join(names, ", ");
}

}  // namespace

std::filesystem::path shipped_scenarios() { return installation_root() / "share/verbena/scenarios"; }

Option scenario_option() {
  return {.name = "FILE",
          .help = "A scenario, a config.txt, or the name of an example",
          .required = true,
          .choices = example_names};
}

Result<sim::Text> read_scenario_file(const Arguments& arguments) {
  std::string path = arguments.all("FILE").front();
  std::error_code error;
  const std::filesystem::path shipped = shipped_scenarios() / (path + ".toml");
  if (!std::filesystem::is_regular_file(path, error) && std::filesystem::exists(shipped, error))
    path = shipped;
  auto contents = sim::read_from_disk(path);
  if (contents) return sim::Text{path, std::move(*contents)};
  return fail("{}{}", contents.error().message,
              std::filesystem::exists(path, error) ? "" : describe_shipped(path));
}

Result<std::vector<sim::Setting>> read_settings(const Arguments& arguments, const std::string& option) {
  std::vector<sim::Setting> settings;
  for (const std::string& assignment : arguments.all(option)) {
    const auto setting = sim::parse_setting(option, assignment);
    if (!setting) return failure_of(setting);
    settings.push_back(*setting);
  }
  return settings;
}

Option jobs_option() { return {"--jobs", "N", "Runs at once; by default, one for each core"}; }

Result<> read_jobs(const Arguments& arguments, size_t& jobs) {
  return arguments.read("--jobs", jobs, count_within(1, 4096));
}

}  // namespace verbena::tools
