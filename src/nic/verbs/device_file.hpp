#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "core/base/result.hpp"

// The seam between the interposed libc calls and the device files that this library plays.
namespace verbena::nic::verbs {

/// An open device file. It is destroyed, with no lock held, when the program closes its last descriptor.
class DeviceFile {
 public:
  virtual ~DeviceFile() = default;
  /// The program wrote to it. Called from any thread, with no lock
  /// held, and may block. An error's code becomes errno.
  virtual Result<size_t> write(std::span<const std::byte> bytes) = 0;
};

struct OpenDeviceFile {
  int descriptor = -1;  ///< A real one, for poll() and fcntl(). The program owns and closes it.
  std::shared_ptr<DeviceFile> file;
};

/// Opens /dev/infiniband/rdma_cm with open()'s flags.
Result<OpenDeviceFile> open_rdma_cm(int flags);

/// Makes this process answer connection requests. Idempotent; call it with the lock held.
void start_connection_service();

/// The device file behind one of the program's descriptors, or null. Any thread, with any lock held.
std::shared_ptr<DeviceFile> find_device_file(int descriptor);

}  // namespace verbena::nic::verbs
