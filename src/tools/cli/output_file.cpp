#include "tools/cli/output_file.hpp"

#include <unistd.h>

#include <filesystem>

#include "os/descriptor.hpp"

namespace verbena::tools {

Result<std::string> checked_output_path(const std::string& text) {
  const std::filesystem::path path = std::filesystem::absolute(text);
  std::error_code ignored;
  if (is_directory(path, ignored)) return fail("{} is a folder; name a file in it", text);
  if (access((exists(path, ignored) ? path : path.parent_path() / ".").c_str(), W_OK) == 0)
    return path.string();
  if (errno == ENOENT) return fail("cannot write {}: its folder does not exist", text);
  return os::system_failure("write " + text);
}

}  // namespace verbena::tools
