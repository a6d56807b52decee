#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace verbena::nic::rdma_cm {

/// Objects by small numbers, which are used again: librdmacm indexes an array with them.
template <typename T>
class HandleTable {
 public:
  /// Sets the object's `handle`.
  T& add(T object) {
    if (free_.empty()) {
      free_.push_back(slots_.size());
      slots_.emplace_back();
    }
    object.handle = free_.back();
    free_.pop_back();
    std::unique_ptr<T>& slot = slots_[object.handle];
    slot = std::make_unique<T>(std::move(object));
    return *slot;
  }
  T* find(uint32_t handle) const { return handle < slots_.size() ? slots_[handle].get() : nullptr; }
  void remove(uint32_t handle) {
    slots_[handle].reset();
    free_.push_back(handle);
  }
  /// `visit` may remove any object.
  template <typename Visit>
  void for_each(Visit visit) {
    for (const std::unique_ptr<T>& slot : slots_) {
      if (slot) visit(*slot);
    }
  }

 private:
  std::vector<std::unique_ptr<T>> slots_;
  std::vector<uint32_t> free_;
};

}  // namespace verbena::nic::rdma_cm
