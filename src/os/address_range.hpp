#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdint>

namespace verbena::os {

inline uintptr_t page_bytes() { return getpagesize(); }
inline uintptr_t page_floor(uintptr_t address) { return address & -page_bytes(); }
/// The last page of the address space, which no process has, gives its own start.
inline uintptr_t page_ceiling(uintptr_t address) {
  return page_floor(address + std::min(page_bytes() - 1, UINTPTR_MAX - address));
}

/// The addresses from `begin`, up to but not including `end`.
struct AddressRange {
  uintptr_t begin = 0;
  uintptr_t end = 0;

  /// Cut short where it would wrap.
  static AddressRange of(uintptr_t start, uint64_t bytes) {
    return {start, start + std::min(bytes, UINTPTR_MAX - start)};
  }
  static AddressRange of(const void* start, uint64_t bytes) {
    return of(reinterpret_cast<uintptr_t>(start), bytes);
  }

  bool empty() const { return end <= begin; }
  uint64_t size() const { return empty() ? 0 : end - begin; }
  void* start() const { return reinterpret_cast<void*>(begin); }
  AddressRange within(AddressRange other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
  bool overlaps(AddressRange other) const { return !within(other).empty(); }
  /// The smallest range that holds both.
  AddressRange hull(AddressRange other) const {
    if (empty() || other.empty()) return empty() ? other : *this;
    return {std::min(begin, other.begin), std::max(end, other.end)};
  }
  /// Widened to whole pages.
  AddressRange pages() const { return {page_floor(begin), page_ceiling(end)}; }
};

}  // namespace verbena::os
