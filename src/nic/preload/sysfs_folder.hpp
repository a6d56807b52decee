#pragma once

#include <optional>
#include <string>

// The devices' part of /sys and /dev is a real folder, so that whatever a program does with a descriptor or a
// working directory in it just works. The interposed calls only change absolute paths:
//
//   /sys/class/infiniband/verbena0  ->  /tmp/verbena-UID/sysfs-HASH/sys/class/infiniband/verbena0
//
// HASH stands for the files' names and texts. So a folder never changes, and processes whose devices look the
// same share one, which none has to remove.
namespace verbena::nic::preload {

inline constexpr const char* kRdmaCmPath = "/dev/infiniband/rdma_cm";

/// The path in its plain form, if it starts in one of the devices' folders. Any other costs a few
/// comparisons.
std::optional<std::string> device_path(const char* path);

/// The path to give the kernel in place of the program's. It makes the folder if need be, and leaves errno
/// alone.
class RealPath {
 public:
  explicit RealPath(const char* path);
  const char* get() const { return changed_.empty() ? given_ : changed_.c_str(); }

 private:
  const char* given_;
  std::string changed_;
};

/// The path in /sys of an open file of such a folder.
std::optional<std::string> sysfs_path_of(int descriptor);

}  // namespace verbena::nic::preload
