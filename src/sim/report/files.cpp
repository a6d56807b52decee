#include "sim/report/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "core/base/bad_input.hpp"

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
  if (!fresh && !is_stream(path))
    return bad_input(fail("cannot write {}: it is also {}", path.string(), entry->second));
  return as_input(check_writable(path));
}

Result<> prepare_folder(const fs::path& folder) {
  if (folder.empty()) return bad_input(fail("the output folder's name is empty"));
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) return bad_input(fail("cannot make the folder '{}': {}", folder.string(), error.message()));
  if (access(folder.c_str(), W_OK | X_OK) != 0) return bad_input(cannot_write(folder, errno));
  return {};
}

void FileSet::add(const fs::path& path, std::string_view contents) {
  if (!result_) return;
  if (is_stream(path)) {
    const os::Descriptor stream(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    if (!stream || !os::write_all(stream.get(), contents)) result_ = cannot_write(path, errno);
    return;
  }
  os::StagedFile& file = files_.emplace_back();
  result_ =
      file.open(path).and_then([&] { return file.append(contents); }).and_then([&] { return file.seal(); });
}

Result<> FileSet::commit() {
  for (os::StagedFile& file : files_) result_ = result_.and_then([&] { return file.commit(); });
  files_.clear();
  return result_;
}

}  // namespace verbena::sim
