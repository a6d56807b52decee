#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "os/descriptor.hpp"

namespace verbena::tools::cast {

/// What a sender reads: a file, which must not change meanwhile, or a stream.
class SourceFile {
 public:
  /// "-" is standard input.
  Result<> open(const std::string& path);
  /// Nothing for a stream.
  std::optional<uint64_t> size() const;
  /// The part of `room` that it filled, which is empty at the end.
  Result<std::span<const std::byte>> read(std::span<std::byte> room);

 private:
  bool has_changed() const;

  std::string path_;
  os::Descriptor file_;
  struct stat status_ {};
};

}  // namespace verbena::tools::cast
