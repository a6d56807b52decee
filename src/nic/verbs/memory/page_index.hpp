#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <set>

#include "nic/runtime/lock.hpp"
#include "os/address_range.hpp"

namespace verbena::nic::verbs {

class RegisteredPages;

/// The process's regions by address. Allocators call it with their own locks held, so it neither allocates
/// nor frees with its lock held.
class PageIndex {
 public:
  /// Null until the process registers memory, and again in a forked child.
  static PageIndex* current() { return current_.load(std::memory_order_acquire); }
  /// With the runtime's lock held.
  static PageIndex& get();

  void add(os::AddressRange pages, RegisteredPages* region);
  void remove(os::AddressRange pages, RegisteredPages* region);

  /// Takes no lock. False is sure.
  bool may_overlap(os::AddressRange range) const {
    bool found = false;
    for_each_counter(range,
                     [&](size_t index) { found |= counters_[index].load(std::memory_order_relaxed) != 0; });
    return found;
  }

  /// Calls `visit(RegisteredPages&)` with the lock held.
  template <typename Visit>
  void for_each_overlap(os::AddressRange range, Visit visit) {
    // A signal handler that has interrupted the lock's holder must not wait for it.
    if (!may_overlap(range) || is_inside_) return;
    const Inside inside(lock_);
    for (auto next = entries_.begin(); next != entries_.end();) {
      const unsigned order = next->order;
      const uintptr_t lowest = range.begin - std::min(range.begin, uintptr_t{1} << order);
      const auto last = entries_.lower_bound({order, range.end});
      for (next = entries_.lower_bound({order, lowest}); next != last; ++next) {
        if (next->end > range.begin) visit(*next->region);
      }
      next = entries_.lower_bound({order + 1});
    }
  }

 private:
  /// A region is shorter than 2 to the power of its order. So among those of one order, all that overlap a
  /// range start just before it, or in it.
  struct Entry {
    unsigned order = 0;
    uintptr_t begin = 0;
    uintptr_t end = 0;
    RegisteredPages* region = nullptr;

    auto operator<=>(const Entry&) const = default;
  };

  class Inside {
   public:
    explicit Inside(runtime::Lock& lock) : lock_(lock) {
      is_inside_ = true;
      lock_.lock();
    }
    Inside(const Inside&) = delete;
    Inside& operator=(const Inside&) = delete;
    ~Inside() {
      lock_.unlock();
      is_inside_ = false;
    }

   private:
    runtime::Lock& lock_;
  };

  static constexpr unsigned kGranuleBits = 18;
  static constexpr size_t kCounters = 4096;

  static Entry entry_of(os::AddressRange pages, RegisteredPages* region) {
    return {static_cast<unsigned>(std::bit_width(pages.size())), pages.begin, pages.end, region};
  }

  template <typename Visit>
  static void for_each_counter(os::AddressRange range, Visit visit) {
    if (range.empty()) return;
    const uintptr_t first = range.begin >> kGranuleBits;
    const uintptr_t last = std::min((range.end - 1) >> kGranuleBits, first + kCounters - 1);
    for (uintptr_t granule = first; granule <= last; ++granule) visit(granule % kCounters);
  }

  static constinit inline std::atomic<PageIndex*> current_ = nullptr;
  [[gnu::tls_model("initial-exec")]] static constinit inline thread_local bool is_inside_ = false;

  /// How many regions touch each granule of the address space. Distant granules share a counter.
  std::array<std::atomic<uint32_t>, kCounters> counters_{};
  runtime::Lock lock_;
  std::set<Entry> entries_;
};

}  // namespace verbena::nic::verbs
