// The libc calls that open a file.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "nic/preload/descriptor_table.hpp"
#include "nic/preload/next.hpp"
#include "nic/preload/sysfs_files.hpp"
#include "nic/preload/sysfs_folder.hpp"
#include "nic/verbs/explain.hpp"
#include "os/descriptor.hpp"

namespace verbena::nic::preload {
namespace {

Result<int> open_tracked_rdma_cm(int flags) {
  const auto opened = verbs::open_rdma_cm(flags);
  if (!opened) return failure_of(opened);
  if (set_device_file(opened->descriptor, opened->file)) return opened->descriptor;
  close(opened->descriptor);
  return refuse(EMFILE, "descriptor {} is too large to track", opened->descriptor);
}

/// The folder holds a port's state and counters at rest. A file in memory with the present text takes their
/// place.
void bring_up_to_date(int descriptor, const char* path) {
  if (descriptor < 0 || !is_changing_sysfs_name(basename(path))) return;
  const int saved_errno = errno;
  const auto sysfs_path = sysfs_path_of(descriptor);
  if (auto text = sysfs_path ? read_sysfs_file(*sysfs_path) : std::nullopt) {
    *text += '\n';
    const os::Descriptor memory(memfd_create("verbena-sysfs", MFD_CLOEXEC));
    if (memory && pwrite(memory.get(), text->data(), text->size(), 0) >= 0) {
      dup3(memory.get(), descriptor, (fcntl(descriptor, F_GETFD) & FD_CLOEXEC) != 0 ? O_CLOEXEC : 0);
    }
  }
  errno = saved_errno;
}

/// Sets errno if so. The files' modes would not stop root.
bool refuses_writing(const char* path) {
  const auto plain = device_path(path);
  if (!plain || !plain->starts_with("/sys/")) return false;
  errno = EACCES;
  return true;
}

/// `open_real` takes the path to give the kernel.
template <typename Open>
int open_path(const char* path, int flags, Open open_real) {
  if (device_path(path) == kRdmaCmPath) {
    const auto descriptor = open_tracked_rdma_cm(flags);
    if (!descriptor) verbs::report(path, descriptor.error());
    return descriptor.value_or(-1);
  }
  if ((flags & (O_ACCMODE | O_CREAT | O_TRUNC)) != O_RDONLY && refuses_writing(path)) return -1;
  const int descriptor = open_real(RealPath(path).get());
  bring_up_to_date(descriptor, path);
  return descriptor;
}

mode_t creation_mode(int flags, va_list arguments) {
  const bool creates = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  return creates ? va_arg(arguments, mode_t) : 0;
}

/// A stream never gets the working rdma_cm: libc writes to it and closes it without the interposed calls.
template <typename Open>
FILE* open_stream(const char* path, const char* mode, Open open_real) {
  if ((mode[0] != 'r' || std::strchr(mode, '+') != nullptr) && refuses_writing(path)) return nullptr;
  FILE* stream = open_real(RealPath(path).get());
  if (stream != nullptr && path != nullptr) bring_up_to_date(fileno(stream), path);
  return stream;
}

}  // namespace

VERBENA_INTERPOSE(int, open, (const char* path, int flags, ...)) {
  va_list arguments;
  va_start(arguments, flags);
  const mode_t mode = creation_mode(flags, arguments);
  va_end(arguments);
  return open_path(path, flags, [&](const char* real) { return next_open(real, flags, mode); });
}
VERBENA_INTERPOSE_TWIN(open, open64);

VERBENA_INTERPOSE(int, openat, (int directory, const char* path, int flags, ...)) {
  va_list arguments;
  va_start(arguments, flags);
  const mode_t mode = creation_mode(flags, arguments);
  va_end(arguments);
  return open_path(path, flags, [&](const char* real) { return next_openat(directory, real, flags, mode); });
}
VERBENA_INTERPOSE_TWIN(openat, openat64);

/// What _FORTIFY_SOURCE makes of these two when the flags are not a constant.
VERBENA_INTERPOSE(int, __open_2, (const char* path, int flags)) {
  return open_path(path, flags, [&](const char* real) { return next___open_2(real, flags); });
}
VERBENA_INTERPOSE_TWIN(__open_2, __open64_2);

VERBENA_INTERPOSE(int, __openat_2, (int directory, const char* path, int flags)) {
  return open_path(path, flags, [&](const char* real) { return next___openat_2(directory, real, flags); });
}
VERBENA_INTERPOSE_TWIN(__openat_2, __openat64_2);

VERBENA_INTERPOSE(FILE*, fopen, (const char* path, const char* mode)) {
  return open_stream(path, mode, [&](const char* real) { return next_fopen(real, mode); });
}
VERBENA_INTERPOSE_TWIN(fopen, fopen64);

VERBENA_INTERPOSE(FILE*, freopen, (const char* path, const char* mode, FILE* stream)) {
  return open_stream(path, mode, [&](const char* real) { return next_freopen(real, mode, stream); });
}
VERBENA_INTERPOSE_TWIN(freopen, freopen64);

}  // namespace verbena::nic::preload
