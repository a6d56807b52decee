#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "os/descriptor.hpp"

namespace verbena::tools::cast {

/// A file that takes its name only when it is whole. Until then it has none, where the file system allows, so
/// that not even SIGKILL leaves anything behind.
class StagedFile {
 public:
  StagedFile() = default;
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  Result<> open(const std::filesystem::path& path);
  Result<> append(std::span<const std::byte> bytes);
  /// Makes it durable, and replaces any file of that name, whose permissions it takes.
  Result<> commit();

 private:
  Failure cannot_write() const;

  std::filesystem::path target_;
  std::filesystem::path draft_;
  bool draft_exists_ = false;
  uint64_t size_ = 0;
  os::Descriptor file_;
};

}  // namespace verbena::tools::cast
