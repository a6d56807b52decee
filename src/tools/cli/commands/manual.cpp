#include "tools/cli/manual/manual.hpp"

#include <filesystem>

#include "sim/report/files.hpp"

namespace verbena::tools {
namespace {

Result<int> write_manual(const Arguments& arguments) {
  const Command root = root_command();
  const std::filesystem::path out = *arguments.get("--out");
  const auto pages = out / "man/man1";
  const auto completions = out / "bash-completion/completions";
  for (const auto& folder : {pages, completions}) {
    if (const auto ready = sim::prepare_folder(folder); !ready) return failure_of(ready);
  }
  sim::FileSet files;
  for (const NamedCommand& named : list_commands(root)) {
    files.add(pages / (page_name(named.words) + ".1"), man_page(named));
  }
  files.add(completions / "verbena", bash_completion(root));
  return files.commit().map([] { return 0; });
}

}  // namespace

Command manual_command() {
  return {.name = "manual",
          .summary = "Write the man pages and bash completion",
          .options = {{"--out", "DIR", "A data folder, such as ~/.local/share", true}},
          .run = write_manual};
}

}  // namespace verbena::tools
