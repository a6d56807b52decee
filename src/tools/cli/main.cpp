#include <cstdio>
#include <exception>

#include "os/descriptor.hpp"
#include "sim/report/interruption.hpp"
#include "tools/cli/parser.hpp"
#include "tools/common/messages.hpp"

namespace verbena::tools {
namespace {

Result<int> run_command_line(std::vector<std::string> words) {
  const Command root = root_command();
  const auto parsed = parse_command_line(root, std::move(words));
  if (!parsed) return bad_input(parsed.error());
  const std::optional<Invocation>& invocation = *parsed;
  auto status = invocation ? invocation->command->run(invocation->arguments) : 0;
  if (status && std::fflush(stdout) != 0) return os::system_failure("write to standard output");
  if (status && std::ferror(stdout) != 0) return fail("cannot write to standard output");
  return status;
}

}  // namespace
}  // namespace verbena::tools

int main(int count, char** words) {
  using namespace verbena::tools;
  try {
    const auto status = run_command_line({words + 1, words + count});
    const int ending = status ? *status : failed_with(status_of(status.error()), status.error());
    verbena::sim::end_if_interrupted();
    return ending;
  } catch (const std::exception& error) {
    return failed_with(kFailedStatus, {error.what()});
  }
}
