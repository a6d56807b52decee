#include "tools/cast/source_file.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace verbena::tools::cast {

Result<> SourceFile::open(const std::string& path) {
  path_ = path;
  file_.reset(path == "-" ? dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file_ || fstat(file_.get(), &status_) != 0) return os::system_failure("read " + path);
  if (S_ISDIR(status_.st_mode))
    return fail("{} is a folder; to send one, pipe tar into `verbena cast send -`", path);
  return {};
}

std::optional<uint64_t> SourceFile::size() const {
  return S_ISREG(status_.st_mode) ? std::optional<uint64_t>(status_.st_size) : std::nullopt;
}

Result<std::span<const std::byte>> SourceFile::read(std::span<std::byte> room) {
  const ssize_t count = ::read(file_.get(), room.data(), room.size());
  if (count < 0) return os::system_failure("read " + path_);
  if (count == 0 && has_changed()) return fail("{} changed while it was being sent", path_);
  return room.first(count);
}

bool SourceFile::has_changed() const {
  struct stat now {};
  return size() && fstat(file_.get(), &now) == 0 &&
         (now.st_size != status_.st_size || now.st_mtim.tv_sec != status_.st_mtim.tv_sec ||
          now.st_mtim.tv_nsec != status_.st_mtim.tv_nsec);
}

}  // namespace verbena::tools::cast
