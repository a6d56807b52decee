#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

namespace verbena::sim {

/// Real bytes, because frames must be read, with a simulated address that is the same in every run.
struct HostBuffer {
  std::unique_ptr<std::byte[]> bytes;
  uint32_t size = 0;
  uint64_t address = 0;
  uint32_t users = 0;
};

/// One host's buffers. As in libverbena, the one that came back last goes out first.
class HostBuffers {
 public:
  /// With one user.
  HostBuffer& take(uint32_t size) {
    std::vector<HostBuffer*>& spare = spare_[size];
    if (spare.empty()) {
      HostBuffer fresh{std::make_unique_for_overwrite<std::byte[]>(size), size, next_address_};
      next_address_ += (size + 63) & ~63U;
      const std::byte* place = fresh.bytes.get();
      spare.push_back(&by_place_.emplace(place, std::move(fresh)).first->second);
    }
    HostBuffer& buffer = *spare.back();
    spare.pop_back();
    buffer.users = 1;
    return buffer;
  }

  /// Takes one user away. True if that was the last.
  bool release(HostBuffer& buffer) {
    if (--buffer.users != 0) return false;
    spare_[buffer.size].push_back(&buffer);
    return true;
  }

  /// Of a byte in one of the buffers. 0 for any other.
  uint64_t address_of(const std::byte* place) const {
    const auto found = by_place_.lower_bound(place);
    if (found == by_place_.end()) return 0;
    const uintptr_t offset = reinterpret_cast<uintptr_t>(place) - reinterpret_cast<uintptr_t>(found->first);
    return offset < found->second.size ? found->second.address + offset : 0;
  }

 private:
  std::map<const std::byte*, HostBuffer, std::greater<>> by_place_;
  std::map<uint32_t, std::vector<HostBuffer*>> spare_;
  uint64_t next_address_ = 4096;
};

}  // namespace verbena::sim
