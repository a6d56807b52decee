// libibverbs's own readers of sysfs, which librdmacm and ibv_devinfo use.
#include <array>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <string>

#include "nic/preload/virtual_files.hpp"
#include "nic/verbs/port.hpp"
#include "nic/verbs/verbs.hpp"

VERBENA_EXPORT const char* ibv_get_sysfs_path() { return "/sys"; }

/// The length of the text, which loses its final newline; or -1.
VERBENA_EXPORT int ibv_read_sysfs_file(const char* directory, const char* name, char* text, size_t size) {
  const auto file = verbena::nic::verbs::find_virtual_file((std::string(directory) + '/' + name).c_str());
  if (!file || file->text.empty() || file->text.size() > size) {
    errno = file ? EINVAL : ENOENT;
    return -1;
  }
  const size_t length = file->text.copy(text, file->text.size() - 1);
  text[length] = '\0';
  return static_cast<int>(length);
}

VERBENA_EXPORT [[gnu::format(printf, 4, 5)]] int ibv_read_ibdev_sysfs_file(char* text, size_t size,
                                                                           void* /*device*/,
                                                                           const char* format, ...) {
  std::array<char, IBV_SYSFS_PATH_MAX> name{};
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(name.data(), name.size(), format, arguments);
  va_end(arguments);
  const std::string directory = fmt::format("/sys/class/infiniband/{}", verbena::nic::verbs::device_name(0));
  return ibv_read_sysfs_file(directory.c_str(), name.data(), text, size);
}
