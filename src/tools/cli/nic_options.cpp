#include "tools/cli/nic_options.hpp"

#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "sim/input/text.hpp"
#include "tools/cli/output_file.hpp"

namespace verbena::tools {
namespace {

Result<std::string> checked_value(const nic::runtime::OptionSpec& option,
                                  const std::vector<std::string>& given) {
  // A list grows when its option is repeated. Of other options, the last counts.
  const std::string text = option.value.ends_with(",...") ? sim::join(given, ",") : given.back();
  if (text.empty()) return fail("the value is empty");
  nic::runtime::Options unused;
  if (const auto parsed = option.parse(text, unused); !parsed) return failure_of(parsed);
  return option.value == "FILE" ? checked_output_path(text) : text;
}

bool is_one_file(const std::filesystem::path& one, const std::filesystem::path& other) {
  std::error_code ignored;
  return !one.empty() && one.lexically_normal() == other.lexically_normal() && !is_other(one, ignored);
}

}  // namespace

std::vector<Option> nic_options() {
  std::vector<Option> options;
  for (const nic::runtime::OptionSpec& option : nic::runtime::option_table()) {
    options.push_back({std::string(option.name), std::string(option.value), std::string(option.help)});
  }
  return options;
}

Result<nic::runtime::Options> apply_nic_options(const Arguments& arguments) {
  for (const nic::runtime::OptionSpec& option : nic::runtime::option_table()) {
    const auto given = arguments.all(std::string(option.name));
    if (given.empty()) continue;
    const auto value = checked_value(option, given);
    if (!value) return fail("{}: {}", option.name, value.error().message);
    setenv(std::string(option.variable).c_str(), value->c_str(), 1);
  }
  auto options = nic::runtime::options_from_environment();
  if (!options) return options;
  if (is_one_file(options->counters_path, options->link.capture_path)) {
    return fail("--pcap and --counters both name {}; give each its own file", options->counters_path);
  }
  return options;
}

void discard_old_files(const Arguments& arguments, const nic::runtime::Options& options) {
  const char* preloaded = std::getenv("LD_PRELOAD");
  const bool is_in_job = preloaded != nullptr && std::strstr(preloaded, "libibverbs.so.1") != nullptr;
  for (const nic::runtime::Options& own : options_by_device(options)) {
    if (arguments.has("--pcap")) std::ignore = truncate(own.link.capture_path.c_str(), 0);
    if (arguments.has("--counters") || !is_in_job) std::ignore = truncate(own.counters_path.c_str(), 0);
  }
}

}  // namespace verbena::tools
