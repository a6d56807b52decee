// Whether the libraries that use libibverbs find all that they need in ours. The loader itself is asked, in
// the mode of `ldd -r`, which runs none of their code.
#include <dlfcn.h>
#include <link.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <set>
#include <sstream>

#include "os/descriptor.hpp"
#include "tools/common/installation.hpp"
#include "tools/doctor/checks.hpp"

namespace verbena::tools::doctor {
namespace {

using Path = std::filesystem::path;

/// Users of libibverbs in a folder of libraries. Programs open them while they run, and often go on without a
/// word if that fails.
constexpr const char* kVerbsUsers[] = {
    "librdmacm.so.1",          "libmlx5.so.1",          "libefa.so.1", "libfabric.so.1", "ucx/libuct_ib.so.0",
    "ucx/libuct_ib_mlx5.so.0", "ucx/libuct_rdmacm.so.0"};

Path our_library() { return installation_root() / "lib/verbena/libibverbs.so.1"; }

/// What the loader says of `file`, with our library preloaded.
Result<std::string> ask_loader(const Path& file) {
  Dl_info loader{};
  if (dladdr(reinterpret_cast<void*>(getauxval(AT_BASE)), &loader) == 0)
    return fail("cannot find the loader");
  const auto output = os::adopt(memfd_create("loader", MFD_CLOEXEC), "make a memory file");
  if (!output) return failure_of(output);
  const char* folders = std::getenv("LD_LIBRARY_PATH");
  std::string search = "LD_LIBRARY_PATH=" + our_library().parent_path().string();
  if (folders != nullptr && *folders != '\0') search += std::string(":") + folders;
  // LD_PRELOAD cannot hold a space, and a bare name would be looked up in the program's DT_RPATH first.
  const bool has_space = our_library().string().find(' ') != std::string::npos;
  const std::string preload = "LD_PRELOAD=" + (has_space ? our_library().filename() : our_library()).string();
  const char* environment[] = {
      "LD_TRACE_LOADED_OBJECTS=1", "LD_WARN=1", "LD_BIND_NOW=1", search.c_str(), preload.c_str(), nullptr};
  const char* words[] = {loader.dli_fname, file.c_str(), nullptr};

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_adddup2(&actions, output->get(), stream);
  pid_t child = 0;
  const int code = posix_spawn(&child, words[0], &actions, nullptr, const_cast<char**>(words),
                               const_cast<char**>(environment));
  posix_spawn_file_actions_destroy(&actions);
  errno = code;
  if (code != 0) return os::system_failure("run the loader");
  waitpid(child, nullptr, 0);
  lseek(output->get(), 0, SEEK_SET);
  return os::read_all(output->get());
}

struct Linking {
  std::set<Path> folders;  ///< Of the libraries that were found.
  std::string lacks_verb;  ///< The first complaint that concerns libibverbs.
  std::string lacks_other;
};

Linking try_linking(const Path& file) {
  const auto report = ask_loader(file);
  if (!report) return {.lacks_other = report.error().message};
  Linking linking;
  std::istringstream lines(*report);
  for (std::string line; std::getline(lines >> std::ws, line);) {
    const auto has = [&](std::string_view text) { return line.find(text) != std::string::npos; };
    if (has("not found") || has("undefined symbol") || has("error while loading")) {
      std::ranges::replace(line, '\t', ' ');
      std::string& first = has("IBVERBS_") ? linking.lacks_verb : linking.lacks_other;
      if (first.empty()) first = line;
    } else if (const size_t arrow = line.find(" => "); arrow != std::string::npos) {
      linking.folders.insert(Path(line.substr(arrow + 4)).parent_path());
    }
  }
  return linking;
}

std::string first_lacking_verb(const std::set<Path>& folders) {
  for (const Path& folder : folders) {
    for (const char* user : kVerbsUsers) {
      if (access((folder / user).c_str(), R_OK) != 0) continue;
      if (const Linking linking = try_linking(folder / user); !linking.lacks_verb.empty())
        return linking.lacks_verb;
    }
  }
  return {};
}

Finding too_new(std::string subject, std::string complaint) {
  return {std::move(subject), Verdict::kProblem, std::move(complaint),
          "use a newer Verbena, or an rdma-core from 39 to 65"};
}

}  // namespace

std::vector<Finding> check_libraries() {
  if (access(our_library().c_str(), R_OK) != 0) {
    return {{"library", Verdict::kProblem,
             os::system_failure("read " + our_library().string()).value().message,
             "build or install all of Verbena"}};
  }
  if (const std::string lacking = try_linking(our_library()).lacks_other; !lacking.empty()) {
    return {{"library", Verdict::kProblem, lacking, "build or install all of Verbena"}};
  }
  const Finding library{"library", Verdict::kFine, our_library()};
  void* handle = dlopen("librdmacm.so.1", RTLD_LAZY);
  const link_map* loaded = nullptr;
  if (handle == nullptr || dlinfo(handle, RTLD_DI_LINKMAP, &loaded) != 0) {
    return {
        library,
        {"rdma-core", Verdict::kProblem, "librdmacm.so.1 is not installed", "apt-get install librdmacm1"}};
  }
  const Path folder = Path(loaded->l_name).parent_path().lexically_normal();
  if (const std::string lacking = first_lacking_verb({folder}); !lacking.empty())
    return {library, too_new("rdma-core", lacking)};
  return {library,
          {"rdma-core", Verdict::kFine,
           "the libraries in " + folder.string() + " find every verb that they need"}};
}

std::optional<Finding> check_linking(const std::string& program) {
  std::error_code ignored;
  const Path file = std::filesystem::canonical(program, ignored);
  Linking linking = try_linking(file);
  // An interpreter, such as conda's Python, has its prefix's libraries without linking them.
  linking.folders.insert(file.parent_path().parent_path() / "lib");
  const std::string verb =
      linking.lacks_verb.empty() ? first_lacking_verb(linking.folders) : linking.lacks_verb;
  if (!verb.empty()) return too_new("program", verb);
  if (linking.lacks_other.empty()) return std::nullopt;
  return Finding{"program", Verdict::kProblem, program + " will not load: " + linking.lacks_other,
                 "install that library, or add its folder to LD_LIBRARY_PATH"};
}

}  // namespace verbena::tools::doctor
