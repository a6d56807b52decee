#include "cli/nic_options.hpp"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "cli/output_file.hpp"
#include "runtime/description.hpp"
#include "study/input/text.hpp"

namespace verbena::cli {
namespace {

Result<std::string> checked_value(const runtime::OptionSpec& option, const std::vector<std::string>& given) {
  // A list grows when its option is repeated. Of other options, the last counts.
  const std::string text = option.value.ends_with(",...") ? study::join(given, ",") : given.back();
  if (text.empty()) return fail("the value is empty");
  runtime::Options unused;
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
  for (const runtime::OptionSpec& option : runtime::option_table()) {
    options.push_back({std::string(option.name), std::string(option.value), std::string(option.help)});
  }
  return options;
}

Result<runtime::Options> apply_nic_options(const Arguments& arguments) {
  for (const runtime::OptionSpec& option : runtime::option_table()) {
    const auto given = arguments.all(std::string(option.name));
    if (given.empty()) continue;
    const auto value = checked_value(option, given);
    if (!value) return fail("{}: {}", option.name, value.error().message);
    setenv(std::string(option.variable).c_str(), value->c_str(), 1);
  }
  auto options = runtime::options_from_environment();
  if (!options) return options;
  runtime::put_process_id(*options);
  if (is_one_file(options->counters_path, options->link.capture_path)) {
    return fail("--pcap and --counters both name {}; give each its own file", options->counters_path);
  }
  return options;
}

void discard_old_capture(const Arguments& arguments, const runtime::Options& options) {
  if (arguments.has("--pcap")) std::ignore = truncate(options.link.capture_path.c_str(), 0);
}

}  // namespace verbena::cli
