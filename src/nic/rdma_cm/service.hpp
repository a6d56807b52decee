#pragma once

#include <deque>
#include <vector>

#include "nic/rdma_cm/addressing.hpp"
#include "nic/rdma_cm/device.hpp"

namespace verbena::nic::rdma_cm {

/// What the kernel's rdma_cm does, for one process and all its devices.
///
/// Hold the runtimes' lock for every call, to its parts too, and call settle() after each command. A refusal
/// has the errno that Linux gives.
class Service {
 public:
  /// This process's, once it has opened a device. Like the runtimes, it is never destroyed.
  static Service& current();

  IdTable& ids() { return ids_; }
  Addressing& addressing() { return addressing_; }
  /// Null until the id has a device.
  Device* device_of(const Identifier& id) { return id.device ? &devices_[id.device->device()] : nullptr; }
  const cm::Connection* connection_of(const Identifier& id) {
    return id.device ? device_of(id)->connection_of(id) : nullptr;
  }

  /// With the requests that wait on it, if it listens.
  void destroy(Identifier& id);
  void destroy_all(const EventQueue& queue);
  /// Sends what the last command caused, and handles what has arrived.
  void settle();
  void prepare_to_sleep();

 private:
  explicit Service(uint64_t seed);

  std::vector<runtime::Runtime*> runtimes_;
  IdTable ids_;
  PortTable ports_;
  Addressing addressing_;
  std::deque<Device> devices_;
};

}  // namespace verbena::nic::rdma_cm
