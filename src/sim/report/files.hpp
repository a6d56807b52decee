#pragma once

#include <filesystem>
#include <list>
#include <map>
#include <string_view>

#include "os/staged_file.hpp"
#include "sim/input/input.hpp"

namespace verbena::sim {

/// Checks outputs before any is written. What it finds, like a folder that cannot be made, is bad input.
class OutputPlan {
 public:
  void protect(const Input& input);
  /// Fails unless the file can be written, and would replace neither an input nor another output.
  Result<> add(const std::filesystem::path& path);

 private:
  std::map<std::filesystem::path, std::string_view> roles_;
};

/// Makes the folder if need be, and checks that files can be made in it.
Result<> prepare_folder(const std::filesystem::path& folder);

/// Files that belong together. None replaces its old version until all are written, so a full disk leaves
/// the old set whole. Each is replaced in one step, in the order given.
class FileSet {
 public:
  /// A failure is kept for commit(). A pipe or a device gets its contents at once.
  void add(const std::filesystem::path& path, std::string_view contents);
  Result<> commit();

 private:
  std::list<os::StagedFile> files_;
  Result<> result_;
};

}  // namespace verbena::sim
