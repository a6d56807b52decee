#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

namespace verbena::engine {

/// A protection domain. The driver numbers them; the engine only compares.
enum class Domain : uint32_t {};

/// The memory behind a region, which its owner can take away while the key lives. The driver keeps watch.
class Backing {
 public:
  /// `own_read` is the read of a request that the owner has posted.
  bool serves(uintptr_t location, uint64_t length, bool own_read) const {
    return intact.load(std::memory_order_acquire) || has_all(location, length, own_read);
  }
  /// A request fails because these bytes are not served.
  virtual void handle_refusal(uintptr_t /*location*/, uint64_t /*length*/, bool /*by_peer*/) const {}

 protected:
  ~Backing() = default;
  virtual bool has_all(uintptr_t location, uint64_t length, bool own_read) const = 0;

  /// While it holds, has_all() is not asked. Any thread may change it.
  std::atomic<bool> intact = true;
};

struct RegionSpec {
  Domain domain{};
  uint32_t access = 0;
  uint64_t address = 0;  ///< Of the first byte, as work requests and packets name it.
  uint64_t length = 0;
  /// Where the first byte is in this process. Nothing: a simulated region, with a length and no bytes.
  std::optional<uintptr_t> location;
  const Backing* backing = nullptr;  ///< Null: whatever lies at the location serves.
};

}  // namespace verbena::engine
