#pragma once

#include <filesystem>

namespace verbena::tools {

/// The folder that holds bin/, lib/ and share/: the build folder, or wherever the package was unpacked.
inline std::filesystem::path installation_root() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
}

}  // namespace verbena::tools
