#include "tools/cli/group_options.hpp"

#include <cstdlib>

#include "os/descriptor.hpp"

namespace verbena::tools {
namespace {

Result<std::string> read_secret(const std::string& path) {
  auto secret = os::read_file(path);
  if (!secret) return secret;
  secret->erase(secret->find_last_not_of("\r\n") + 1);
  if (secret->empty()) return fail("{} is empty", path);
  return secret;
}

}  // namespace

std::vector<Option> with_group_options(std::vector<Option> options) {
  options.insert(
      options.end(),
      {{"--port", "PORT", "The switch's TCP port for group control (default 4791)"},
       {"--secret-file", "FILE",
        "Holds the secret that the switch and its clients share [VERBENA_SECRET holds it directly]"},
       {"--quiet", "", "Print no progress, only errors"}});
  return options;
}

Result<> read_group_options(const Arguments& arguments, uint16_t& port, std::string& secret) {
  if (const char* given = std::getenv("VERBENA_SECRET")) secret = given;
  return first_failure({arguments.read("--port", port, count_within(1, UINT16_MAX)),
                        arguments.read("--secret-file", secret, read_secret)});
}

}  // namespace verbena::tools
