// The libc calls that open a virtual file by its absolute path.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "nic/preload/descriptor_table.hpp"
#include "nic/preload/next.hpp"
#include "nic/preload/virtual_files.hpp"
#include "nic/verbs/explain.hpp"
#include "os/descriptor.hpp"

namespace verbena::nic::verbs {
namespace {

Result<int> open_tracked_rdma_cm(int flags) {
  const auto opened = open_rdma_cm(flags);
  if (!opened) return failure_of(opened);
  if (set_device_file(opened->descriptor, opened->file)) return opened->descriptor;
  close(opened->descriptor);
  return refuse(EMFILE, "descriptor {} is too large to track", opened->descriptor);
}

/// A file in memory with the text. A device opens as an empty one, for programs that only check that it does.
Result<int> open_text(const VirtualFile& file, int flags) {
  if (S_ISREG(file.mode) && (flags & O_ACCMODE) != O_RDONLY) return refuse(EACCES, "it is read-only");
  os::Descriptor text(memfd_create("verbena-sysfs", (flags & O_CLOEXEC) != 0 ? MFD_CLOEXEC : 0));
  if (text && pwrite(text.get(), file.text.data(), file.text.size(), 0) >= 0) return text.release();
  return os::system_failure("make a file in memory");
}

Result<int> open_device_or_text(const VirtualFile& file, int flags) {
  return file.path == kRdmaCmPath ? open_tracked_rdma_cm(flags) : open_text(file, flags);
}

/// What open() returns, or nothing if the path is the kernel's to open.
std::optional<int> open_virtual(const char* path, int flags,
                                decltype(&open_text) open_file = open_device_or_text) {
  const auto file = find_virtual_file(path);
  if (!file || S_ISDIR(file->mode)) return std::nullopt;
  const auto descriptor = open_file(*file, flags);
  if (descriptor) return *descriptor;
  report(path, descriptor.error());
  return -1;
}

mode_t creation_mode(int flags, va_list arguments) {
  const bool creates = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  return creates ? va_arg(arguments, mode_t) : 0;
}

}  // namespace

VERBENA_INTERPOSE(int, open, (const char* path, int flags, ...)) {
  if (const auto descriptor = open_virtual(path, flags)) return *descriptor;
  va_list arguments;
  va_start(arguments, flags);
  const mode_t mode = creation_mode(flags, arguments);
  va_end(arguments);
  return next_open(path, flags, mode);
}
VERBENA_INTERPOSE_TWIN(open, open64);

VERBENA_INTERPOSE(int, openat, (int directory, const char* path, int flags, ...)) {
  if (const auto descriptor = open_virtual(path, flags)) return *descriptor;
  va_list arguments;
  va_start(arguments, flags);
  const mode_t mode = creation_mode(flags, arguments);
  va_end(arguments);
  return next_openat(directory, path, flags, mode);
}
VERBENA_INTERPOSE_TWIN(openat, openat64);

/// What _FORTIFY_SOURCE makes of an open() whose flags are not a constant.
VERBENA_INTERPOSE(int, __open_2, (const char* path, int flags)) {
  const auto descriptor = open_virtual(path, flags);
  return descriptor ? *descriptor : next___open_2(path, flags);
}
VERBENA_INTERPOSE_TWIN(__open_2, __open64_2);

/// A stream never gets the working device: libc writes to it and closes it without the interposed calls.
VERBENA_INTERPOSE(FILE*, fopen, (const char* path, const char* mode)) {
  const int access = mode[0] == 'r' && std::strchr(mode, '+') == nullptr ? O_RDONLY : O_RDWR;
  const auto descriptor = open_virtual(path, access | O_CLOEXEC, open_text);
  if (!descriptor) return next_fopen(path, mode);
  os::Descriptor owner(*descriptor);
  FILE* stream = owner ? fdopen(owner.get(), mode) : nullptr;
  if (stream != nullptr) owner.release();
  return stream;
}
VERBENA_INTERPOSE_TWIN(fopen, fopen64);

}  // namespace verbena::nic::verbs
