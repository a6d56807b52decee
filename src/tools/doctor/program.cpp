#include <elf.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cctype>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <optional>
#include <sstream>

#include "os/descriptor.hpp"
#include "tools/common/programs.hpp"
#include "tools/doctor/checks.hpp"

namespace verbena::tools::doctor {
namespace {

/// The kernel's limit on scripts whose interpreters are scripts.
constexpr int kMostInterpreters = 4;

Finding program_problem(std::string text, std::string cure) {
  return {"program", Verdict::kProblem, std::move(text), std::move(cure)};
}

template <typename T>
std::optional<T> read_struct(std::string_view file, uint64_t offset) {
  if (offset > file.size() || file.size() - offset < sizeof(T)) return std::nullopt;
  T value;
  std::memcpy(&value, &file[offset], sizeof value);
  return value;
}

/// What must match between a program and a library for one loader to take both.
struct ElfTarget {
  unsigned word_size = 0;
  unsigned machine = 0;
  std::string loader;  ///< Its file name. Empty if the program is static.
};

std::optional<ElfTarget> read_elf_target(std::string_view file) {
  const auto header = read_struct<Elf64_Ehdr>(file, 0);
  if (!header || !file.starts_with(ELFMAG)) return std::nullopt;
  ElfTarget target{header->e_ident[EI_CLASS], header->e_machine};
  for (unsigned index = 0; target.word_size == ELFCLASS64 && index < header->e_phnum; ++index) {
    const auto segment = read_struct<Elf64_Phdr>(file, header->e_phoff + index * sizeof(Elf64_Phdr));
    if (!segment || segment->p_type != PT_INTERP || segment->p_offset >= file.size()) continue;
    const std::string_view rest = file.substr(segment->p_offset);
    target.loader = std::filesystem::path(rest.substr(0, rest.find('\0'))).filename();
  }
  return target;
}

/// The loader ignores LD_PRELOAD in a program that gains privileges by being run.
bool gains_privileges(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return false;
  return ((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
         ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid()) ||
         (getuid() != 0 && getxattr(path.c_str(), "security.capability", nullptr, 0) > 0);
}

Finding check_binary(const std::string& path, std::string_view file) {
  const auto target = read_elf_target(file);
  if (!target)
    return program_problem(path + " is neither an ELF program nor a script", "give a script a #! line");
  const ElfTarget ours = read_elf_target(os::read_file("/proc/self/exe").value_or("")).value_or(*target);
  if (target->word_size != ours.word_size || target->machine != ours.machine) {
    return program_problem(path + " is for another architecture", "build it for the same one as Verbena");
  }
  if (target->loader.empty()) {
    return program_problem(path + " is linked statically, so nothing can be preloaded",
                           "link it without -static");
  }
  if (target->loader != ours.loader) {
    return program_problem(
        fmt::format("{} uses the loader {}, and Verbena {}", path, target->loader, ours.loader),
        "build both with the same C library");
  }
  if (gains_privileges(path)) {
    return program_problem(
        path + " is set-user-id, set-group-id or has capabilities, so LD_PRELOAD is ignored",
        "run a plain copy of it; Verbena needs no privileges");
  }
  if (auto lacking = check_linking(path)) return *lacking;
  const auto mentions = [&](std::string_view text) { return file.find(text) != std::string_view::npos; };
  if (mentions("class/infiniband_verbs") && !mentions("libibverbs.so")) {
    return {"program", Verdict::kWarning,
            path + " seems to contain its own libibverbs, which would not see the device",
            "link it with libibverbs.so, not libibverbs.a"};
  }
  return {"program", Verdict::kFine, path + " can be preloaded"};
}

/// The program that a #! line names, looking through env.
std::string interpreter_of(const std::string& script) {
  std::istringstream line(script.substr(2, script.find('\n') - 2));
  std::string word;
  line >> word;
  if (!word.ends_with("/env")) return word;
  while (line >> word && (word.starts_with('-') || word.find('=') != std::string::npos)) {
  }
  return word;
}

}  // namespace

Finding check_program(const std::string& name) {
  std::string next = name;
  for (int depth = 0; depth <= kMostInterpreters; ++depth) {
    const auto path = find_program(next);
    if (!path) return program_problem("there is no executable file " + next, path.error().message);
    const auto file = os::read_file(*path);
    if (!file)
      return {"program", Verdict::kWarning, file.error().message, "make it readable to have it checked"};
    if (!file->starts_with("#!")) return check_binary(*path, *file);
    if (file->substr(0, file->find('\n')).ends_with('\r')) {
      return program_problem(*path + " has Windows line endings, which spoil its #! line",
                             "convert it with dos2unix");
    }
    next = interpreter_of(*file);
  }
  return program_problem(name + " has too many levels of interpreters", "name a binary on its #! line");
}

}  // namespace verbena::tools::doctor
