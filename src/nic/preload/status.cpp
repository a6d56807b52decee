// The libc calls that ask about a virtual file.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <functional>

#include "nic/preload/descriptor_table.hpp"
#include "nic/preload/next.hpp"
#include "nic/preload/virtual_files.hpp"

namespace verbena::nic::verbs {
namespace {

using FileStatus = struct stat;

FileStatus file_status(const VirtualFile& file) {
  FileStatus status{};
  // Where the kernel has the device too, librdmacm learns its number from netlink and expects that one.
  const int saved_errno = errno;
  syscall(SYS_newfstatat, AT_FDCWD, file.path.c_str(), &status, 0);
  errno = saved_errno;
  status.st_mode = file.mode;
  status.st_ino = std::hash<std::string>{}(file.path);
  status.st_nlink = 1;
  status.st_size = static_cast<off_t>(file.text.size());
  status.st_blksize = 4096;
  return status;
}

bool stat_virtual(const char* path, FileStatus* status) {
  const auto file = find_virtual_file(path);
  if (file) *status = file_status(*file);
  return file.has_value();
}

bool stat_device_descriptor(int descriptor, FileStatus* status) {
  return is_device_descriptor(descriptor) && stat_virtual(kRdmaCmPath, status);
}

/// What access() returns, or nothing if the path is the kernel's.
std::optional<int> access_virtual(const char* path, int wanted) {
  const auto file = find_virtual_file(path);
  if (!file) return std::nullopt;
  if ((wanted & ~file->mode & S_IRWXO) == 0) return 0;
  errno = EACCES;
  return -1;
}

}  // namespace

VERBENA_INTERPOSE(int, stat, (const char* path, FileStatus* status)) {
  return stat_virtual(path, status) ? 0 : next_stat(path, status);
}
VERBENA_INTERPOSE_TWIN(stat, stat64);

VERBENA_INTERPOSE(int, lstat, (const char* path, FileStatus* status)) {
  return stat_virtual(path, status) ? 0 : next_lstat(path, status);
}
VERBENA_INTERPOSE_TWIN(lstat, lstat64);

VERBENA_INTERPOSE(int, fstatat, (int directory, const char* path, FileStatus* status, int flags)) {
  return stat_virtual(path, status) ? 0 : next_fstatat(directory, path, status, flags);
}
VERBENA_INTERPOSE_TWIN(fstatat, fstatat64);

VERBENA_INTERPOSE(int, fstat, (int descriptor, FileStatus* status)) {
  return stat_device_descriptor(descriptor, status) ? 0 : next_fstat(descriptor, status);
}
VERBENA_INTERPOSE_TWIN(fstat, fstat64);

// Programs built against a glibc older than 2.33 call these two.
VERBENA_INTERPOSE(int, __xstat, (int layout, const char* path, FileStatus* status)) {
  return stat_virtual(path, status) ? 0 : next___xstat(layout, path, status);
}
VERBENA_INTERPOSE_TWIN(__xstat, __xstat64);

VERBENA_INTERPOSE(int, __fxstat, (int layout, int descriptor, FileStatus* status)) {
  return stat_device_descriptor(descriptor, status) ? 0 : next___fxstat(layout, descriptor, status);
}
VERBENA_INTERPOSE_TWIN(__fxstat, __fxstat64);

VERBENA_INTERPOSE(int, statx,
                  (int directory, const char* path, int flags, unsigned mask, struct statx* extended)) {
  FileStatus status;
  if (!stat_virtual(path, &status)) return next_statx(directory, path, flags, mask, extended);
  *extended = {};
  extended->stx_mask = STATX_BASIC_STATS;
  extended->stx_mode = status.st_mode;
  extended->stx_ino = status.st_ino;
  extended->stx_nlink = status.st_nlink;
  extended->stx_size = status.st_size;
  extended->stx_blksize = status.st_blksize;
  return 0;
}

VERBENA_INTERPOSE(int, access, (const char* path, int wanted)) {
  const auto result = access_virtual(path, wanted);
  return result ? *result : next_access(path, wanted);
}

VERBENA_INTERPOSE(int, faccessat, (int directory, const char* path, int wanted, int flags)) {
  const auto result = access_virtual(path, wanted);
  return result ? *result : next_faccessat(directory, path, wanted, flags);
}

}  // namespace verbena::nic::verbs
