#pragma once

#include <memory>
#include <optional>

#include "nic/verbs/memory/registered_pages.hpp"
#include "nic/verbs/object.hpp"
#include "os/stack_trace.hpp"

namespace verbena::nic::verbs {

/// What the program asks of a region.
struct Registration {
  /// Of its first byte, as requests name it.
  uint64_t address() const { return (access & IBV_ACCESS_ZERO_BASED) != 0 ? 0 : iova; }
  bool is_on_demand() const { return (access & IBV_ACCESS_ON_DEMAND) != 0; }
  /// Where the bytes that a request names lie in this process. Nothing unless all are in the region.
  std::optional<AddressRange> locate(uint64_t first, uint64_t bytes) const;
  /// Refuses what Linux does.
  Result<> check() const;
  Result<> check_iova() const;

  ibv_pd* domain;
  uintptr_t location;
  uint64_t length;
  uint64_t iova;
  unsigned access;
};

struct Region final : Object, ibv_mr {
  /// With the lock held, as is all that follows. `wanted` has passed its check.
  static Result<std::unique_ptr<Region>> make(Runtime& runtime, const Registration& wanted);
  Region(Runtime& its_runtime, ibv_context* its_context);

  /// Keeps the key. A failure leaves it as it was.
  Result<> change(const Registration& wanted, bool keeps_pages);
  Result<> release() override;
  std::string describe() const override;
  /// Only with --strict.
  const os::StackTrace* registered_at() const { return registered_at_.get(); }

  engine::Key key{};
  Registration registration{};
  std::unique_ptr<RegisteredPages> pages;  ///< Null if it has none, or follows the mapping.

 private:
  std::unique_ptr<RegisteredPages> make_pages(const Registration& wanted) const;
  /// The engine has taken it.
  void adopt(const Registration& wanted);

  std::unique_ptr<os::StackTrace> registered_at_;
};

/// Runs a change of keys between two rounds of the links, so that it falls between whole packets.
template <typename Change>
Result<> change_keys(Runtime& runtime, Change change) {
  runtime.drive();
  Result<> changed = change(runtime.nic());
  runtime.drive();
  return changed;
}

}  // namespace verbena::nic::verbs
