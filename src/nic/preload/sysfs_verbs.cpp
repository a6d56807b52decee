// libibverbs's own readers of sysfs, which librdmacm and ibv_devinfo use. They need no folder.
#include <array>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <string>

#include "nic/preload/sysfs_files.hpp"
#include "nic/preload/sysfs_folder.hpp"
#include "nic/verbs/port.hpp"
#include "nic/verbs/verbs.hpp"

namespace verbena::nic::preload {

VERBENA_EXPORT const char* ibv_get_sysfs_path() { return "/sys"; }

/// The length of the text, which loses its final newline; or -1.
VERBENA_EXPORT int ibv_read_sysfs_file(const char* directory, const char* name, char* text, size_t size) {
  const auto found = read_sysfs_file(device_path(fmt::format("{}/{}", directory, name).c_str()).value_or(""));
  if (!found || found->size() >= size) {
    errno = found ? EINVAL : ENOENT;
    return -1;
  }
  text[found->copy(text, size)] = '\0';
  return static_cast<int>(found->size());
}

/// Only providers call it, with a structure that none of our devices has.
VERBENA_EXPORT [[gnu::format(printf, 4, 5)]] int ibv_read_ibdev_sysfs_file(char* text, size_t size,
                                                                           void* /*device*/,
                                                                           const char* format, ...) {
  std::array<char, IBV_SYSFS_PATH_MAX> name{};
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(name.data(), name.size(), format, arguments);
  va_end(arguments);
  return ibv_read_sysfs_file(("/sys/class/infiniband/" + verbs::device_name(0)).c_str(), name.data(), text,
                             size);
}

}  // namespace verbena::nic::preload
