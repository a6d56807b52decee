#include "sim/report/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <random>

#include "os/descriptor.hpp"

namespace verbena::sim {
namespace {

namespace fs = std::filesystem;

Failure cannot_write(const fs::path& path, int cause) {
  return fail("cannot write {}: {}", path.string(), std::generic_category().message(cause));
}

/// Such as /dev/null or a pipe, which must be written in place.
bool is_stream(const fs::path& path) {
  std::error_code error;
  return fs::is_other(path, error) || path == "/dev/stdout" || path == "/dev/stderr";
}

fs::path behind_links(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? path : real;
}

bool write_in_place(const fs::path& path, std::string_view contents) {
  os::Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  // A network file system may tell of a full disk only at the close.
  return file && os::write_all(file.get(), contents) && close(file.release()) == 0;
}

Result<> check_writable(const fs::path& path) {
  std::error_code error;
  if (fs::is_directory(path, error)) return cannot_write(path, EISDIR);
  if (access(path.c_str(), W_OK) != 0 && errno != ENOENT) return cannot_write(path, errno);
  if (!is_stream(path) && access(behind_links(path).parent_path().c_str(), W_OK | X_OK) != 0) {
    return cannot_write(path, errno);
  }
  return {};
}

}  // namespace

void OutputPlan::protect(const Input& input) {
  roles_[behind_links(input.file.name)] = "an input";
  for (const SourceFile& source : input.sources) roles_[behind_links(source.path)] = "an input";
}

Result<> OutputPlan::add(const fs::path& path) {
  const auto [entry, fresh] = roles_.emplace(behind_links(path), "another output");
  if (!fresh && !is_stream(path)) return fail("cannot write {}: it is also {}", path.string(), entry->second);
  return check_writable(path);
}

Result<> prepare_folder(const fs::path& folder) {
  if (folder.empty()) return fail("the output folder's name is empty");
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) return fail("cannot make the folder '{}': {}", folder.string(), error.message());
  if (access(folder.c_str(), W_OK | X_OK) != 0) return cannot_write(folder, errno);
  return {};
}

FileSet::~FileSet() {
  for (const Draft& draft : drafts_) unlink(draft.path.c_str());
}

void FileSet::add(const fs::path& path, std::string_view contents) {
  if (!result_) return;
  fs::path place = path;
  if (!is_stream(path)) {
    const fs::path target = behind_links(path);
    // Random, because the ranks of a sweep may share a folder across hosts.
    place = target.parent_path() / fmt::format(".verbena-{:08x}", std::random_device()());
    drafts_.push_back({place, target});
  }
  if (!write_in_place(place, contents)) result_ = cannot_write(path, errno);
}

Result<> FileSet::commit() {
  if (!result_) return result_;
  for (const Draft& draft : drafts_) {
    if (rename(draft.path.c_str(), draft.target.c_str()) != 0) return cannot_write(draft.target, errno);
  }
  drafts_.clear();
  return {};
}

}  // namespace verbena::sim
