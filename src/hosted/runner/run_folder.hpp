#pragma once

#include <filesystem>

#include "core/base/result.hpp"
#include "sim/model/topology.hpp"

namespace verbena::hosted {

/// A temporary folder with the files that programs get in place of the machine's, and their /tmp and
/// /dev/shm.
class RunFolder {
 public:
  RunFolder() = default;
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  ~RunFolder();

  Result<> create(const sim::Topology& topology);
  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace verbena::hosted
