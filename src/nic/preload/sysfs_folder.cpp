#include "nic/preload/sysfs_folder.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "nic/preload/sysfs_files.hpp"
#include "nic/verbs/explain.hpp"
#include "nic/verbs/port.hpp"
#include "os/descriptor.hpp"

namespace verbena::nic::preload {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 4> kDeviceRoots = {
    "/sys/class/infiniband", "/sys/class/infiniband_verbs", "/sys/class/misc/rdma_cm", "/dev/infiniband"};
constexpr std::string_view kFolderPrefix = "/sysfs-";
constexpr size_t kHashDigits = 16;
/// A character device that anybody may open, for programs that only check that theirs is one.
constexpr const char* kAnyDevice = "/dev/null";

bool is_within(const char* path, std::string_view root) {
  for (const char letter : root) {
    if (*path++ != letter) return false;
    while (letter == '/' && *path == '/') ++path;
  }
  return *path == '\0' || *path == '/';
}

bool is_within_device_root(const char* path) {
  return std::ranges::any_of(kDeviceRoots, [&](std::string_view root) { return is_within(path, root); });
}

std::vector<std::string> device_nodes() {
  std::vector<std::string> nodes = {kRdmaCmPath};
  for (size_t index = verbs::device_count(); index-- > 0;)
    nodes.push_back(fmt::format("/dev/infiniband/uverbs{}", index));
  return nodes;
}

/// One that nobody else can write to. A name may be taken, as by the root of another user namespace.
Result<std::string> own_folder() {
  constexpr size_t kNames = 8;
  for (const char* parent : std::array<const char*, 3>{secure_getenv("TMPDIR"), "/tmp", "/dev/shm"}) {
    for (size_t taken = 0; parent != nullptr && *parent == '/' && taken < kNames; ++taken) {
      std::string folder = fmt::format("{}/verbena-{}{}", parent, geteuid(), std::string(taken, '_'));
      mkdir(folder.c_str(), S_IRWXU);
      struct stat status {};
      if (lstat(folder.c_str(), &status) != 0) break;
      if (status.st_uid == geteuid() && (status.st_mode & ~S_ISGID) == (S_IFDIR | S_IRWXU) &&
          eaccess(folder.c_str(), W_OK) == 0) {
        return folder;
      }
    }
  }
  return refuse(ENOENT, "sysfs needs a folder, and none can be made in $TMPDIR, /tmp or /dev/shm");
}

/// Other processes may be reading it, or writing the same.
Result<> put_file(const std::string& own, const fs::path& path, const std::string& text) {
  if (os::read_file(path) == text) return {};
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  std::string draft = own + "/draft-XXXXXX";
  const os::Descriptor file(mkostemp(draft.data(), O_CLOEXEC));
  if (file && os::write_all(file.get(), text) && fchmod(file.get(), S_IRUSR | S_IRGRP | S_IROTH) == 0 &&
      rename(draft.c_str(), path.c_str()) == 0) {
    return {};
  }
  const Failure failure = os::system_failure("write " + path.string());
  unlink(draft.c_str());
  return failure;
}

/// Each process checks every file once, so that it mends what a cleaner of old files has left.
Result<std::string> complete_folder(const std::string& own) {
  static constinit std::atomic<size_t> checked = 0;
  const FileTexts files = resting_sysfs_files();
  std::string everything;
  for (const auto& [path, text] : files) everything += fmt::format("{}\n{}\n", path, text);
  const std::hash<std::string> hash;
  const std::string folder = fmt::format("{}{}{:0{}x}", own, kFolderPrefix, hash(everything), kHashDigits);
  if (checked == hash(folder) && eaccess(folder.c_str(), X_OK) == 0) return folder;

  for (const auto& [path, text] : files) {
    if (auto put = put_file(own, folder + path, text + '\n'); !put) return failure_of(put);
  }
  std::error_code ignored;
  fs::create_directories(folder + "/dev/infiniband", ignored);
  for (const std::string& node : device_nodes()) fs::create_symlink(kAnyDevice, folder + node, ignored);
  checked = hash(folder);
  return folder;
}

std::string real_path_of(const std::string& path) {
  if (!is_within_device_root(path.c_str())) return path;
  if (std::ranges::count(device_nodes(), path) != 0) return kAnyDevice;
  const Result<std::string> folder = own_folder().and_then(complete_folder);
  if (!folder) verbs::explain(path, folder.error());
  return folder.value_or("") + path;
}

}  // namespace

std::optional<std::string> device_path(const char* path) {
  if (path == nullptr || !is_within_device_root(path)) return std::nullopt;
  return fs::path(path).lexically_normal().string();
}

RealPath::RealPath(const char* path) : given_(path) {
  const auto plain = device_path(path);
  if (!plain) return;
  const int saved_errno = errno;
  changed_ = real_path_of(*plain);
  errno = saved_errno;
}

std::optional<std::string> sysfs_path_of(int descriptor) {
  std::error_code ignored;
  const std::string path = fs::read_symlink(fmt::format("/proc/self/fd/{}", descriptor), ignored);
  const size_t prefix = path.rfind(kFolderPrefix);
  if (prefix == std::string::npos) return std::nullopt;
  return device_path(&path[std::min(prefix + kFolderPrefix.size() + kHashDigits, path.size())]);
}

}  // namespace verbena::nic::preload
