#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "core/base/random.hpp"
#include "core/base/result.hpp"
#include "core/base/ring.hpp"
#include "core/engine/memory.hpp"
#include "core/engine/work.hpp"

namespace verbena::engine {

/// Who wants which bytes. A remote access may go through a window, a local one only through a region.
struct MemoryAccess {
  Key key{};
  uint64_t address = 0;
  uint64_t length = 0;
  uint32_t rights = 0;  ///< One Access bit, or 0 for a local read.
  Domain domain{};
  Qpn queue_pair{};
};

/// Where an access leads, if it is allowed. Unlike an optional, it stays in registers.
struct Located {
  std::byte* bytes = nullptr;  ///< Null in a region without any.
  bool allowed = false;

  explicit operator bool() const { return allowed; }
};

/// Regions and windows, by key.
class KeyTable {
 public:
  explicit KeyTable(uint64_t seed) : entries_(1), random_(seed) {}

  Result<Key> add_region(const RegionSpec& spec);
  Result<> change_region(Key key, const RegionSpec& spec);
  Result<> remove_region(Key key);
  Result<Key> add_window(Domain domain, WindowType type);
  Result<> remove_window(Key key);
  Result<> bind(const WindowBinding& binding, Domain domain, Qpn queue_pair);
  Result<> invalidate(Key key, Domain domain);
  /// A window of type 2 ends with the queue pair that bound it.
  void unbind_all(Qpn queue_pair);

  Located locate(const MemoryAccess& access) const {
    if (objection(access) != Objection::kNone) [[unlikely]] {
      return {};
    }
    const RegionSpec& spec = entries_[index_of(access.key)].spec;
    if (!spec.location) return {nullptr, true};
    return {reinterpret_cast<std::byte*>(*spec.location + (access.address - spec.address)), true};
  }
  /// Null unless the key is a region's.
  const RegionSpec* find_region(Key key) const {
    const Entry& entry = entries_[index_of(key) < entries_.size() ? index_of(key) : 0];
    return entry.kind == Kind::kRegion && entry.key == key ? &entry.spec : nullptr;
  }
  /// Why an access failed: locate()'s reason, or else that the memory is gone.
  std::string explain(const MemoryAccess& access) const;
  /// Tells the region's Backing, if that is why the access has failed a request.
  void note_refusal(const MemoryAccess& access) const;

 private:
  enum class Kind : uint8_t { kFree, kRegion, kWindow };
  enum class Objection : uint8_t { kNone, kUnknownKey, kWindow, kDomain, kRights, kRange, kUnmapped };

  struct Entry {
    Key key{};
    Kind kind = Kind::kFree;
    WindowType window_type = WindowType::kType1;
    uint32_t region = 0;   ///< The index of a bound window's region.
    uint32_t windows = 0;  ///< How many are bound to this region.
    Qpn binder{};
    RegionSpec spec;
  };

  static uint32_t index_of(Key key) { return wire::raw(key) >> 8; }

  Objection objection(const MemoryAccess& access) const {
    const uint32_t index = index_of(access.key);
    if (index >= entries_.size() || entries_[index].key != access.key) return Objection::kUnknownKey;
    const Entry& entry = entries_[index];
    if (entry.kind != Kind::kRegion) [[unlikely]] {
      if (entry.kind == Kind::kFree) return Objection::kUnknownKey;
      const bool foreign = entry.window_type == WindowType::kType2 && entry.binder != access.queue_pair;
      if (entry.region == 0 || foreign || access.rights <= kLocalWrite) return Objection::kWindow;
    }
    if (entry.spec.domain != access.domain) return Objection::kDomain;
    if ((entry.spec.access & access.rights) != access.rights) return Objection::kRights;
    const uint64_t offset = access.address - entry.spec.address;
    if (offset > entry.spec.length || access.length > entry.spec.length - offset) return Objection::kRange;
    const Backing* backing = entry.spec.backing;
    return backing == nullptr ||
                   backing->serves(*entry.spec.location + offset, access.length, access.rights == 0)
               ? Objection::kNone
               : Objection::kUnmapped;
  }

  Result<Key> add(const Entry& entry);
  void remove(Entry& entry);
  Result<Entry*> unused_region(Key key);
  Entry* find_window(Key key);
  void unbind(Entry& window);

  std::vector<Entry> entries_;
  Ring<uint32_t> free_;  ///< Oldest first, so that a stale key stays wrong for as long as possible.
  uint32_t bound_windows_ = 0;
  Random random_;
};

}  // namespace verbena::engine
