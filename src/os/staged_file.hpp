#pragma once

#include <filesystem>
#include <string_view>

#include "os/descriptor.hpp"

namespace verbena::os {

/// A file that takes its name only when it is whole. While it is written it has none, where the file system
/// allows, so that not even SIGKILL leaves anything behind.
class StagedFile {
 public:
  enum Durability : uint8_t {
    kCached,
    kDurable,  ///< It is on the disk before it takes its name.
  };

  explicit StagedFile(Durability durability = kCached) : durability_(durability) {}
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  Result<> open(const std::filesystem::path& path);
  Result<> append(std::string_view bytes);
  /// Ends the writing. All that can fail for want of room is then done.
  Result<> seal();
  /// Seals it if need be, and replaces any file of that name, whose permissions it takes.
  Result<> commit();

 private:
  Failure cannot_write() const;

  Durability durability_;
  std::filesystem::path name_;  ///< As the user gave it.
  std::filesystem::path target_;
  std::filesystem::path draft_;
  bool draft_exists_ = false;
  uint64_t size_ = 0;
  Descriptor file_;
};

}  // namespace verbena::os
