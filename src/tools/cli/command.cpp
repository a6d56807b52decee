#include "tools/cli/command.hpp"

namespace verbena::tools {

Result<> first_failure(std::initializer_list<Result<>> results) {
  for (const Result<>& result : results) {
    if (!result) return result;
  }
  return {};
}

Command root_command() {
  return {.name = "verbena",
          .summary = "An RDMA NIC in software, and a data-centre simulator on the same engine",
          .options = {{"--version", "", "Print the version"}},
          .subcommands = all_commands(),
          .details =
              "To begin:\n  verbena run -- ibv_devinfo\n  verbena sim incast --out results\n"
              "Each command has its own --help. The manual is in docs/, installed in share/doc/verbena."};
}

std::vector<NamedCommand> list_commands(const Command& root) {
  std::vector<NamedCommand> all{{root.name, &root}};
  for (size_t next = 0; next < all.size(); ++next) {
    const NamedCommand parent = all[next];
    for (const Command& child : parent.command->subcommands)
      all.push_back({parent.words + " " + child.name, &child});
  }
  return all;
}

}  // namespace verbena::tools
