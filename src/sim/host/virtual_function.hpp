#pragma once

namespace verbena::sim {

/// Something else that sends and receives by a host's ports, as a virtual function of a NIC does. It takes
/// its own frames off the links before the host looks at them, and puts frames on them while they are free.
class VirtualFunction {
 public:
  /// Before and after what the host itself does in each of its wakes.
  virtual void begin_wake() = 0;
  virtual void end_wake() = 0;

 protected:
  ~VirtualFunction() = default;
};

}  // namespace verbena::sim
