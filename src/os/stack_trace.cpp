#include "os/stack_trace.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <filesystem>
#include <span>
#include <sstream>

#include "os/descriptor.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming, cert-dcl37-c, cert-dcl51-cpp)
extern "C" [[gnu::visibility("hidden")]] const ElfW(Ehdr) __ehdr_start;

namespace verbena::os {
namespace {

bool is_own_code(uintptr_t address) {
  const auto base = reinterpret_cast<uintptr_t>(&__ehdr_start);
  const std::span segments(reinterpret_cast<const ElfW(Phdr)*>(base + __ehdr_start.e_phoff),
                           __ehdr_start.e_phnum);
  return std::ranges::any_of(segments, [&](const auto& segment) {
    return segment.p_type == PT_LOAD && address - base - segment.p_vaddr < segment.p_memsz;
  });
}

/// Two lines for the function at that place, after two for each that is inlined there. Empty if it cannot
/// run.
std::string run_addr2line(const std::string& file, uintptr_t offset) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return {};
  const Descriptor output(ends[0]);
  Descriptor input(ends[1]);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.get(), STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  const std::string place = fmt::format("{:#x}", offset);
  const std::array<const char*, 5> words = {"addr2line", "-Cfie", file.c_str(), place.c_str(), nullptr};
  std::array<char*, 1> no_variables{};
  pid_t child = 0;
  const int failed = posix_spawnp(&child, words[0], &actions, nullptr, const_cast<char**>(words.data()),
                                  no_variables.data());
  posix_spawn_file_actions_destroy(&actions);
  if (failed != 0) return {};
  input.reset();
  std::string text = read_all(output.get()).value_or("");
  waitpid(child, nullptr, 0);
  return text;
}

/// False once it has come to main(), below which there is only the C library.
bool describe_call(uintptr_t call, int& number, std::string& text) {
  const auto add = [&](const std::string& frame) { text += fmt::format("    #{} {}\n", number++, frame); };
  Dl_info symbol{};
  link_map* object = nullptr;
  if (dladdr1(reinterpret_cast<void*>(call), &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) ==
      0) {
    add(fmt::format("{:#x}", call));
    return true;
  }
  std::error_code ignored;
  const std::string file = *object->l_name != '\0'
                               ? object->l_name
                               : std::filesystem::read_symlink("/proc/self/exe", ignored).string();
  const std::string place = fmt::format("({}+{:#x})", file, call - object->l_addr);
  std::istringstream lines(run_addr2line(file, call - object->l_addr));
  std::string function;
  const int first = number;
  for (std::string source;
       std::getline(lines, function) && function != "??" && std::getline(lines, source);) {
    const bool is_known = !source.starts_with("??") && !source.ends_with('?');
    add(function + ' ' + (is_known ? source.substr(0, source.find(" (discriminator")) : place));
    if (function == "main") return false;
  }
  if (number == first) add(symbol.dli_sname != nullptr ? symbol.dli_sname + (' ' + place) : place);
  return true;
}

}  // namespace

StackTrace StackTrace::capture() {
  StackTrace trace;
  const auto visit = [](_Unwind_Context* frame, void* target) {
    auto& filled = *static_cast<StackTrace*>(target);
    // The byte before a return address lies in its call.
    const uintptr_t next = _Unwind_GetIP(frame);
    if (next != 0 && !is_own_code(next)) filled.calls_[filled.depth_++] = next - 1;
    return filled.depth_ < filled.calls_.size() ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(visit, &trace);
  return trace;
}

std::string StackTrace::describe() const {
  // Any thread has so many frames in the C library. A thread of the program has one of its own too.
  constexpr uint32_t kFramesOfThreadStart = 2;
  std::string text;
  if (depth_ <= kFramesOfThreadStart) return text;
  int number = 0;
  for (const uintptr_t call : std::span(calls_).first(depth_)) {
    if (!describe_call(call, number, text)) break;
  }
  return text;
}

}  // namespace verbena::os
