#pragma once

#include <filesystem>

namespace verbena::cli {

/// The folder that holds bin/, lib/ and share/: the build folder, or wherever the package was unpacked.
inline std::filesystem::path installation_root() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
}

}  // namespace verbena::cli
