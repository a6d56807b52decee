#include "os/staged_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <random>

namespace verbena::os {

namespace fs = std::filesystem;

StagedFile::~StagedFile() {
  if (draft_exists_) unlink(draft_.c_str());
}

Failure StagedFile::cannot_write() const { return system_failure("write " + name_.string()); }

Result<> StagedFile::open(const fs::path& path) {
  name_ = path;
  std::error_code error;
  target_ = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error) return fail("cannot write '{}': {}", path.string(), error.message());
  if (!target_.has_filename() || (fs::exists(target_, error) && !fs::is_regular_file(target_, error))) {
    return fail("cannot write {}: it is not a regular file", path.string());
  }
  if (access(target_.c_str(), W_OK) != 0 && errno != ENOENT) return cannot_write();
  // Random, because processes of several hosts may share the folder.
  draft_ = target_.parent_path() / fmt::format(".verbena-{:08x}", std::random_device()());
  // Giving a name to a file that has none takes /proc.
  if (access("/proc/self/fd", X_OK) == 0) {
    file_.reset(::open(target_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, DEFFILEMODE));
  }
  if (file_) return {};
  file_.reset(::open(draft_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, DEFFILEMODE));
  draft_exists_ = static_cast<bool>(file_);
  return file_ ? Result<>() : cannot_write();
}

Result<> StagedFile::append(std::string_view bytes) {
  if (!write_all(file_.get(), bytes)) return cannot_write();
  // Writing back as the data comes keeps the wait in seal() short, whatever the size.
  if (durability_ == kDurable) {
    sync_file_range(file_.get(), static_cast<off_t>(size_), static_cast<off_t>(bytes.size()),
                    SYNC_FILE_RANGE_WRITE);
  }
  size_ += bytes.size();
  return {};
}

Result<> StagedFile::seal() {
  if (!file_) return {};
  struct stat old {};
  if (stat(target_.c_str(), &old) == 0 && fchmod(file_.get(), old.st_mode & ACCESSPERMS) != 0)
    return cannot_write();
  if (durability_ == kDurable && fsync(file_.get()) != 0) return cannot_write();
  // A link cannot replace a file, so it makes a draft, which a rename then moves.
  const std::string handle = fmt::format("/proc/self/fd/{}", file_.get());
  draft_exists_ =
      draft_exists_ || linkat(AT_FDCWD, handle.c_str(), AT_FDCWD, draft_.c_str(), AT_SYMLINK_FOLLOW) == 0;
  // A network file system may tell of a full disk only at the close.
  if (!draft_exists_ || close(file_.release()) != 0) return cannot_write();
  return {};
}

Result<> StagedFile::commit() {
  if (auto sealed = seal(); !sealed) return sealed;
  if (rename(draft_.c_str(), target_.c_str()) != 0) return cannot_write();
  draft_exists_ = false;
  return {};
}

}  // namespace verbena::os
