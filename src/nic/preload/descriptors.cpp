// The libc calls that use, copy and close the descriptor of a device file.
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>

#include "nic/preload/descriptor_table.hpp"
#include "nic/preload/next.hpp"

namespace verbena::nic::preload {
namespace {

/// Passes on the result of a call that made `copy` from `original`.
int track_copy(int original, int copy) {
  if (copy >= 0 && copy != original && (is_device_descriptor(original) || is_device_descriptor(copy))) {
    set_device_file(copy, verbs::find_device_file(original));
  }
  return copy;
}

}  // namespace

VERBENA_INTERPOSE(ssize_t, write, (int descriptor, const void* bytes, size_t size)) {
  const auto file = verbs::find_device_file(descriptor);
  if (file == nullptr) return next_write(descriptor, bytes, size);
  try {
    const auto written = file->write({static_cast<const std::byte*>(bytes), size});
    if (written) return static_cast<ssize_t>(*written);
    errno = written.error().code;
  } catch (const std::bad_alloc&) {
    errno = ENOMEM;
  }
  return -1;
}

VERBENA_INTERPOSE(int, close, (int descriptor)) {
  if (is_device_descriptor(descriptor)) set_device_file(descriptor, nullptr);
  return next_close(descriptor);
}

VERBENA_INTERPOSE(int, close_range, (unsigned first, unsigned last, int flags)) {
  if (flags == 0) forget_device_descriptors(first, last);
  return next_close_range(first, last, flags);
}

VERBENA_INTERPOSE(void, closefrom, (int first)) {
  forget_device_descriptors(first, ~0U);
  next_closefrom(first);
}

VERBENA_INTERPOSE(int, dup, (int original)) { return track_copy(original, next_dup(original)); }

VERBENA_INTERPOSE(int, dup2, (int original, int copy)) {
  return track_copy(original, next_dup2(original, copy));
}

VERBENA_INTERPOSE(int, dup3, (int original, int copy, int flags)) {
  return track_copy(original, next_dup3(original, copy, flags));
}

VERBENA_INTERPOSE(int, fcntl, (int descriptor, int command, ...)) {
  va_list arguments;
  va_start(arguments, command);
  void* argument = va_arg(arguments, void*);
  va_end(arguments);
  const int result = next_fcntl(descriptor, command, argument);
  return command == F_DUPFD || command == F_DUPFD_CLOEXEC ? track_copy(descriptor, result) : result;
}
VERBENA_INTERPOSE_TWIN(fcntl, fcntl64);

}  // namespace verbena::nic::preload
