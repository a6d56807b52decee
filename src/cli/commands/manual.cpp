#include "cli/manual/manual.hpp"

#include <filesystem>

#include "study/output/files.hpp"

namespace verbena::cli {
namespace {

Result<> write_manual_file(const std::filesystem::path& path, const std::string& text) {
  return study::prepare_folder(path.parent_path()).and_then([&] { return study::write_file(path, text); });
}

Result<int> write_manual(const Arguments& arguments) {
  const Command root = root_command();
  const std::filesystem::path out = *arguments.get("--out");
  for (const NamedCommand& named : list_commands(root)) {
    const auto written =
        write_manual_file(out / "man/man1" / (page_name(named.words) + ".1"), man_page(named));
    if (!written) return failure_of(written);
  }
  return write_manual_file(out / "bash-completion/completions/verbena", bash_completion(root)).map([] {
    return 0;
  });
}

}  // namespace

Command manual_command() {
  return {.name = "manual",
          .summary = "Write the man pages and bash completion",
          .options = {{"--out", "DIR", "A data folder, such as ~/.local/share", true}},
          .run = write_manual};
}

}  // namespace verbena::cli
