#include "core/engine/key_table.hpp"

#include <cerrno>

namespace verbena::engine {
namespace {

constexpr uint32_t kMaxKeys = 1 << 24;
constexpr uint32_t kRemoteChange = kRemoteWrite | kRemoteAtomic;

Result<> check_region(const RegionSpec& spec) {
  if ((spec.access & kRemoteChange) != 0 && (spec.access & kLocalWrite) == 0) {
    return refuse(EINVAL, "remote write and atomic access need IBV_ACCESS_LOCAL_WRITE too");
  }
  if (spec.address + spec.length < spec.address) {
    return refuse(EINVAL, "{} bytes at {:#x} pass the end of the address space", spec.length, spec.address);
  }
  return {};
}

const char* right_name(uint32_t right) {
  switch (right) {
    case kLocalWrite: return "IBV_ACCESS_LOCAL_WRITE";
    case kRemoteWrite: return "IBV_ACCESS_REMOTE_WRITE";
    case kRemoteRead: return "IBV_ACCESS_REMOTE_READ";
    case kRemoteAtomic: return "IBV_ACCESS_REMOTE_ATOMIC";
    default: return "IBV_ACCESS_MW_BIND";
  }
}

}  // namespace

Result<Key> KeyTable::add(const Entry& entry) {
  if (free_.empty()) {
    if (entries_.size() == kMaxKeys) return refuse(ENOMEM, "all {} keys are in use", kMaxKeys - 1);
    free_.push_back(entries_.size());
    entries_.push_back({.key = Key(random_.below(256))});
  }
  const uint32_t index = free_.front();
  free_.pop_front();
  const Key key{index << 8 | ((wire::raw(entries_[index].key) + 1) & 0xff)};
  entries_[index] = entry;
  entries_[index].key = key;
  return key;
}

void KeyTable::remove(Entry& entry) {
  entry.kind = Kind::kFree;
  free_.push_back(index_of(entry.key));
}

Result<KeyTable::Entry*> KeyTable::unused_region(Key key) {
  if (find_region(key) == nullptr) return refuse(EINVAL, "no region has the key {:#x}", wire::raw(key));
  Entry& entry = entries_[index_of(key)];
  if (entry.windows != 0) return refuse(EBUSY, "{} windows are still bound to the region", entry.windows);
  return &entry;
}

KeyTable::Entry* KeyTable::find_window(Key key) {
  const uint32_t index = index_of(key);
  return index < entries_.size() && entries_[index].kind == Kind::kWindow ? &entries_[index] : nullptr;
}

Result<Key> KeyTable::add_region(const RegionSpec& spec) {
  return check_region(spec).and_then([&] { return add({.kind = Kind::kRegion, .spec = spec}); });
}

Result<> KeyTable::change_region(Key key, const RegionSpec& spec) {
  if (auto checked = check_region(spec); !checked) return checked;
  return unused_region(key).map([&](Entry* entry) { entry->spec = spec; });
}

Result<> KeyTable::remove_region(Key key) {
  return unused_region(key).map([&](Entry* entry) { remove(*entry); });
}

Result<Key> KeyTable::add_window(Domain domain, WindowType type) {
  return add({.kind = Kind::kWindow, .window_type = type, .spec = {.domain = domain}});
}

Result<> KeyTable::remove_window(Key key) {
  Entry* window = find_window(key);
  if (window == nullptr) return refuse(EINVAL, "no window has the key {:#x}", wire::raw(key));
  unbind(*window);
  remove(*window);
  return {};
}

void KeyTable::unbind(Entry& window) {
  if (window.region == 0) return;
  --entries_[std::exchange(window.region, 0)].windows;
  --bound_windows_;
}

void KeyTable::unbind_all(Qpn queue_pair) {
  if (bound_windows_ == 0) return;
  for (Entry& entry : entries_) {
    if (entry.window_type == WindowType::kType2 && entry.binder == queue_pair) unbind(entry);
  }
}

Result<> KeyTable::bind(const WindowBinding& binding, Domain domain, Qpn queue_pair) {
  Entry* window = find_window(binding.window);
  if (window == nullptr) return fail("no window has the key {:#x}", wire::raw(binding.window));
  if (window->spec.domain != domain) return fail("the window is in another protection domain");
  const bool zero_based = (binding.access & kZeroBased) != 0;
  if (window->window_type == WindowType::kType1) {
    if (zero_based) return fail("a window of type 1 cannot be zero-based");
  } else if (window->region != 0 || binding.length == 0) {
    return fail("a window of type 2 must be invalidated before it is bound again, and needs a length");
  }

  Located found{.allowed = true};
  if (binding.length != 0) {
    MemoryAccess access{binding.region, binding.address, binding.length, kWindowBind, domain};
    if (find_window(binding.region) != nullptr) return fail("a window cannot be bound to a window");
    found = locate(access);
    if (found && (binding.access & kRemoteChange) != 0) {
      access.rights = kLocalWrite;
      found = locate(access);
    }
    if (!found) return fail("{}", explain(access));
  }

  unbind(*window);
  window->key = Key((wire::raw(window->key) & ~0xffU) | (wire::raw(binding.new_key) & 0xff));
  if (binding.length == 0) return {};
  window->region = index_of(binding.region);
  window->binder = queue_pair;
  window->spec = {domain, binding.access, zero_based ? 0 : binding.address, binding.length};
  if (found.bytes != nullptr) window->spec.location = reinterpret_cast<uintptr_t>(found.bytes);
  window->spec.backing = entries_[window->region].spec.backing;
  ++entries_[window->region].windows;
  ++bound_windows_;
  return {};
}

Result<> KeyTable::invalidate(Key key, Domain domain) {
  Entry* window = find_window(key);
  if (window == nullptr || window->key != key || window->window_type != WindowType::kType2 ||
      window->spec.domain != domain) {
    return fail("key {:#x} cannot be invalidated: it is not a window of type 2 in this domain",
                wire::raw(key));
  }
  unbind(*window);
  return {};
}

void KeyTable::note_refusal(const MemoryAccess& access) const {
  if (objection(access) != Objection::kUnmapped) return;
  const RegionSpec& spec = entries_[index_of(access.key)].spec;
  spec.backing->handle_refusal(*spec.location + (access.address - spec.address), access.length,
                               access.rights > kLocalWrite);
}

std::string KeyTable::explain(const MemoryAccess& access) const {
  const std::string what =
      fmt::format("{} bytes at {:#x} with key {:#x}", access.length, access.address, wire::raw(access.key));
  switch (objection(access)) {
    case Objection::kNone: return what + ": the memory is protected, not mapped, or past the end of its file";
    case Objection::kUnmapped:
      return what + ": the memory was unmapped or mapped anew after it was registered";
    case Objection::kUnknownKey: return what + ": no region has that key; it may have been deregistered";
    case Objection::kWindow: return what + ": the key is a window's, and is not bound for this access";
    case Objection::kDomain: return what + ": the region is in another protection domain";
    case Objection::kRights: return what + ": the region lacks " + right_name(access.rights);
    case Objection::kRange: break;
  }
  const RegionSpec& spec = entries_[index_of(access.key)].spec;
  const bool before = access.address < spec.address;
  return fmt::format(
      "{}: {} {} bytes {} the region of {} bytes at {:#x}", what, before ? "starts" : "ends",
      before ? spec.address - access.address : access.address - spec.address + access.length - spec.length,
      before ? "before" : "past", spec.length, spec.address);
}

}  // namespace verbena::engine
