// The libc calls that ask about a file.
#include <fcntl.h>
#include <linux/major.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "nic/preload/descriptor_table.hpp"
#include "nic/preload/next.hpp"
#include "nic/preload/sysfs_folder.hpp"
#include "os/descriptor.hpp"

namespace verbena::nic::preload {
namespace {

using FileStatus = struct stat;

/// Where the kernel has the device too, librdmacm learns its number from netlink and expects that one. A
/// container has no file of it, but /proc/misc has a line "MINOR rdma_cm".
dev_t kernels_rdma_cm_number() {
  const int saved_errno = errno;
  const std::string devices = '\n' + os::read_file("/proc/misc").value_or("");
  const size_t name = devices.find(" rdma_cm\n");
  const dev_t number =
      name == std::string::npos
          ? 0
          : makedev(MISC_MAJOR, std::strtoul(&devices[devices.rfind('\n', name)], nullptr, 10));
  errno = saved_errno;
  return number;
}

/// Of an open rdma_cm.
int rdma_cm_status(FileStatus* status) {
  *status = {};
  status->st_rdev = kernels_rdma_cm_number();
  status->st_mode = S_IFCHR | DEFFILEMODE;
  status->st_nlink = 1;
  return 0;
}

}  // namespace

VERBENA_INTERPOSE(int, stat, (const char* path, FileStatus* status)) {
  return next_stat(RealPath(path).get(), status);
}
VERBENA_INTERPOSE_TWIN(stat, stat64);

VERBENA_INTERPOSE(int, lstat, (const char* path, FileStatus* status)) {
  return next_lstat(RealPath(path).get(), status);
}
VERBENA_INTERPOSE_TWIN(lstat, lstat64);

VERBENA_INTERPOSE(int, fstatat, (int directory, const char* path, FileStatus* status, int flags)) {
  return next_fstatat(directory, RealPath(path).get(), status, flags);
}
VERBENA_INTERPOSE_TWIN(fstatat, fstatat64);

VERBENA_INTERPOSE(int, fstat, (int descriptor, FileStatus* status)) {
  return is_device_descriptor(descriptor) ? rdma_cm_status(status) : next_fstat(descriptor, status);
}
VERBENA_INTERPOSE_TWIN(fstat, fstat64);

// Programs built against a glibc older than 2.33, as conda's are, call these four.
VERBENA_INTERPOSE(int, __xstat, (int layout, const char* path, FileStatus* status)) {
  return next___xstat(layout, RealPath(path).get(), status);
}
VERBENA_INTERPOSE_TWIN(__xstat, __xstat64);

VERBENA_INTERPOSE(int, __lxstat, (int layout, const char* path, FileStatus* status)) {
  return next___lxstat(layout, RealPath(path).get(), status);
}
VERBENA_INTERPOSE_TWIN(__lxstat, __lxstat64);

VERBENA_INTERPOSE(int, __fxstatat,
                  (int layout, int directory, const char* path, FileStatus* status, int flags)) {
  return next___fxstatat(layout, directory, RealPath(path).get(), status, flags);
}
VERBENA_INTERPOSE_TWIN(__fxstatat, __fxstatat64);

VERBENA_INTERPOSE(int, __fxstat, (int layout, int descriptor, FileStatus* status)) {
  return is_device_descriptor(descriptor) ? rdma_cm_status(status)
                                          : next___fxstat(layout, descriptor, status);
}
VERBENA_INTERPOSE_TWIN(__fxstat, __fxstat64);

VERBENA_INTERPOSE(int, statx, (int directory, const char* path, int flags, unsigned mask, void* status)) {
  return next_statx(directory, RealPath(path).get(), flags, mask, status);
}

VERBENA_INTERPOSE(int, access, (const char* path, int wanted)) {
  return next_access(RealPath(path).get(), wanted);
}

VERBENA_INTERPOSE(int, euidaccess, (const char* path, int wanted)) {
  return next_euidaccess(RealPath(path).get(), wanted);
}
VERBENA_INTERPOSE_TWIN(euidaccess, eaccess);

VERBENA_INTERPOSE(int, faccessat, (int directory, const char* path, int wanted, int flags)) {
  return next_faccessat(directory, RealPath(path).get(), wanted, flags);
}

VERBENA_INTERPOSE(ssize_t, readlink, (const char* path, char* target, size_t size)) {
  return next_readlink(RealPath(path).get(), target, size);
}

VERBENA_INTERPOSE(ssize_t, __readlink_chk, (const char* path, char* target, size_t size, size_t room)) {
  return next___readlink_chk(RealPath(path).get(), target, size, room);
}

VERBENA_INTERPOSE(ssize_t, readlinkat, (int directory, const char* path, char* target, size_t size)) {
  return next_readlinkat(directory, RealPath(path).get(), target, size);
}

VERBENA_INTERPOSE_VERSION(char*, realpath, "GLIBC_2.3", (const char* path, char* resolved)) {
  return next_realpath(RealPath(path).get(), resolved);
}

VERBENA_INTERPOSE(char*, __realpath_chk, (const char* path, char* resolved, size_t room)) {
  return next___realpath_chk(RealPath(path).get(), resolved, room);
}

VERBENA_INTERPOSE(char*, canonicalize_file_name, (const char* path)) {
  return next_canonicalize_file_name(RealPath(path).get());
}

// `ls -l` calls these, and complains of a file that they do not find.
VERBENA_INTERPOSE(ssize_t, getxattr, (const char* path, const char* name, void* value, size_t size)) {
  return next_getxattr(RealPath(path).get(), name, value, size);
}

VERBENA_INTERPOSE(ssize_t, lgetxattr, (const char* path, const char* name, void* value, size_t size)) {
  return next_lgetxattr(RealPath(path).get(), name, value, size);
}

VERBENA_INTERPOSE(ssize_t, listxattr, (const char* path, char* names, size_t size)) {
  return next_listxattr(RealPath(path).get(), names, size);
}

VERBENA_INTERPOSE(ssize_t, llistxattr, (const char* path, char* names, size_t size)) {
  return next_llistxattr(RealPath(path).get(), names, size);
}

}  // namespace verbena::nic::preload
