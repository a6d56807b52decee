#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "nic/link/addresses.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/nic_options.hpp"
#include "tools/common/installation.hpp"
#include "tools/common/messages.hpp"
#include "tools/common/programs.hpp"

namespace verbena::tools {
namespace {

// As a shell gives them.
constexpr int kCannotExecuteStatus = 126;
constexpr int kNotFoundStatus = 127;

/// Our folder goes first. Our library goes last, so that what the user preloads keeps its place.
void add_to_path_variable(const char* name, const std::string& entry, bool first) {
  const char* old = std::getenv(name);
  const std::string list = old == nullptr || *old == '\0' ? entry
                           : first                        ? entry + ':' + old
                                                          : old + (':' + entry);
  setenv(name, list.c_str(), 1);
}

Result<> preload_library() {
  const std::string folder = installation_root() / "lib/verbena";
  const std::string library = folder + "/libibverbs.so.1";
  if (access(library.c_str(), R_OK) != 0) {
    return fail("cannot read {}: {}; build or install all of Verbena", library, std::strerror(errno));
  }
  if (folder.find_first_of(":;") != std::string::npos) {
    return fail("the loader cannot use {}; move Verbena to a path without ':' or ';'", folder);
  }
  add_to_path_variable("LD_LIBRARY_PATH", folder, true);
  // LD_PRELOAD cannot hold a space, but a bare name is looked up in LD_LIBRARY_PATH.
  add_to_path_variable("LD_PRELOAD", folder.find(' ') == std::string::npos ? library : "libibverbs.so.1",
                       false);
  // The library has this as a default too, but a program's own defaults hide those.
  add_to_path_variable("ASAN_OPTIONS", "verify_asan_link_order=0", true);
  return {};
}

/// Returns only if it fails, with the errno.
int execute(std::vector<std::string> words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  execvp(pointers[0], pointers.data());
  return errno;
}

Result<int> run_program(const Arguments& arguments) {
  const auto options = apply_nic_options(arguments);
  if (!options) return failed_with(kUsageStatus, options.error());
  for (const nic::runtime::Options& own : options_by_device(*options)) {
    if (const auto addresses = nic::link::Addresses::discover(own.link.address); !addresses) {
      return failure_of(addresses);
    }
  }
  const std::vector<std::string> words = arguments.all("PROGRAM");
  const auto program = find_program(words.front());
  if (program) discard_old_files(arguments, *options);
  if (const auto preloaded = preload_library(); !preloaded) return failure_of(preloaded);
  const int cause = execute(words);
  const std::string cure = program ? "`verbena doctor " + words.front() + "` checks it and its interpreter"
                                   : program.error().message;
  return failed_with(cause == ENOENT ? kNotFoundStatus : kCannotExecuteStatus,
                     {fmt::format("cannot run {}: {}; {}", words.front(), std::strerror(cause), cure)});
}

}  // namespace

Command run_command() {
  Command command{
      .name = "run",
      .summary = "Run a verbs program on the device verbena0",
      .options = nic_options(),
      .run = run_program,
      .details =
          "The program takes this process's place, so its exit status and signals are its own, and "
          "its children have the device too. Each option is also an environment variable: "
          "--socket-buffer is VERBENA_SOCKET_BUFFER. In a FILE, %p stands for the process id and %d for the "
          "device's name."};
  command.options.push_back({.name = "PROGRAM",
                             .help = "The program and its arguments, after --",
                             .required = true,
                             .repeated = true});
  return command;
}

}  // namespace verbena::tools
