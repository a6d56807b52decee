#include "tools/common/programs.hpp"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <sstream>

namespace verbena::tools {
namespace {

bool is_executable(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

std::string cure_for_missing(const std::string& name) {
  std::error_code ignored;
  const bool is_path = name.find('/') != std::string::npos;
  if (!is_path && is_executable(name)) return "write ./" + name + " for the one in this folder";
  if (is_path && std::filesystem::is_directory(name, ignored)) return "name a program, not a folder";
  if (is_path && std::filesystem::exists(name, ignored)) return "make it executable with chmod +x";
  if (name.starts_with('-')) return "put Verbena's options before the --";
  if (name.find('=') != std::string::npos) return "put `env` before a variable";
  if (name.find(' ') != std::string::npos) return "give the program and its arguments as separate words";
  return is_path ? "check its path" : "check its name, install it, or add its folder to PATH";
}

}  // namespace

Result<std::string> find_program(const std::string& name) {
  if (name.find('/') == std::string::npos) {
    const char* path = std::getenv("PATH");
    // The last colon keeps an empty entry at the end, which means the current folder.
    std::istringstream folders(std::string(path != nullptr ? path : "/bin:/usr/bin") + ':');
    for (std::string folder; std::getline(folders, folder, ':');) {
      if (const std::string file = std::filesystem::path(folder) / name; is_executable(file)) return file;
    }
  } else if (is_executable(name)) {
    return name;
  }
  return fail("{}", cure_for_missing(name));
}

}  // namespace verbena::tools
