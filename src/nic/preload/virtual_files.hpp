#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

// The files that a kernel driver would put in /sys and /dev.
namespace verbena::nic::verbs {

inline constexpr const char* kRdmaCmPath = "/dev/infiniband/rdma_cm";

struct VirtualFile {
  std::string path;  ///< Without doubled or trailing slashes.
  mode_t mode = 0;
  std::string text;                ///< Of a regular file.
  std::vector<std::string> names;  ///< In a directory.
};

/// Nothing for any other path, which costs a few comparisons. Leaves errno alone then.
std::optional<VirtualFile> find_virtual_file(const char* path);

}  // namespace verbena::nic::verbs
