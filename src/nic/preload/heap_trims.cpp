#include "nic/preload/heap_trims.hpp"

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "nic/verbs/memory/page_index.hpp"
#include "nic/verbs/memory/registered_pages.hpp"
#include "os/guarded.hpp"
#include "os/saved_errno.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming, cert-dcl37-c, cert-dcl51-cpp)
extern "C" [[gnu::visibility("default")]] void* __curbrk;

namespace verbena::nic::preload {
namespace {

using os::AddressRange;

/// The main arena has one heap, which ends at the program break. Each other one has heaps that are aligned to
/// their largest size, and start with a header.
constexpr uintptr_t kMainArena = 0;
constexpr uintptr_t kNoArena = 1;
constexpr uintptr_t kThreadHeapBytes = 64 << 20;

struct HeapHeader {
  uintptr_t arena;
  uintptr_t previous_heap;
  size_t bytes;
};

std::optional<HeapHeader> read_header(uintptr_t heap) {
  HeapHeader header{};
  if (!os::guarded_copy(&header, reinterpret_cast<void*>(heap), sizeof header)) return std::nullopt;
  return header;
}

/// A heap in which blocks were freed that may be registered.
struct WatchedHeap {
  /// Where it ends now. At 0 if it is gone.
  uintptr_t end() const {
    if (arena == kMainArena) return program_break();
    const auto header = read_header(start);
    return header && header->arena == arena ? start + header->bytes : 0;
  }
  AddressRange freed() const { return {freed_begin, freed_end}; }

  std::atomic<uintptr_t> start = 0;
  std::atomic<uintptr_t> arena = 0;
  std::atomic<uintptr_t> freed_begin = 0;
  std::atomic<uintptr_t> freed_end = 0;
  /// At the last such free. A later region may lie in whatever has taken the heap's place.
  std::atomic<uint64_t> registrations = 0;
};

/// Reading needs no lock.
class WatchedHeaps {
 public:
  std::span<WatchedHeap> all() { return std::span(heaps_).first(count_); }

  void note_freed(uintptr_t start, uintptr_t arena, AddressRange bytes) {
    const uint64_t registrations = verbs::registration_count();
    const auto is_it = [&](const WatchedHeap& heap) { return heap.start == start && heap.arena == arena; };
    const auto covers = [&](const WatchedHeap& heap) {
      return is_it(heap) && heap.registrations == registrations &&
             heap.freed().within(bytes).size() == bytes.size();
    };
    if (std::ranges::any_of(all(), covers)) return;
    const std::lock_guard lock(lock_);
    auto heaps = all();
    auto found = std::ranges::find_if(heaps, is_it);
    if (found == heaps.end())
      found = std::ranges::find_if(heaps, [](auto& heap) { return heap.freed().empty(); });
    if (found == heaps.end() && heaps.size() == heaps_.size()) return;
    WatchedHeap& heap = heaps_[found - heaps.begin()];
    heap.start = start;
    heap.arena = arena;
    heap.registrations = registrations;
    bytes = bytes.hull(heap.freed());
    heap.freed_begin = bytes.begin;
    heap.freed_end = bytes.end;
    count_ += found == heaps.end();
  }

  void check(WatchedHeap& heap) {
    if (heap.freed().empty() || os::page_ceiling(heap.end()) >= heap.freed_end) return;
    std::unique_lock lock(lock_);
    const uint64_t registrations = heap.registrations;
    const AddressRange lost = heap.freed().pages().within({os::page_ceiling(heap.end()), UINTPTR_MAX});
    if (!lost.empty()) heap.freed_end = lost.begin;
    lock.unlock();
    verbs::Unmapping(lost, registrations).confirm();
  }

  void unlock_after_fork() { lock_.unlock(); }

 private:
  std::array<WatchedHeap, 1024> heaps_;
  std::atomic<size_t> count_ = 0;
  runtime::Lock lock_;
};

constinit WatchedHeaps watched_heaps;

[[gnu::constructor]] void prepare_heaps_for_fork() {
  pthread_atfork(nullptr, nullptr, [] { watched_heaps.unlock_after_fork(); });
}

/// Tells which pages of a range leave memory.
class Residence {
 public:
  explicit Residence(AddressRange range)
      : range_(range), before_(range.size() / os::page_bytes(), 0), after_(before_) {
    mincore(range_.start(), range_.size(), before_.data());
  }

  /// Where the range is cut short, mincore() still tells of all that comes before the cut.
  void lose_dropped_pages(uint64_t registrations) {
    after_ = before_;
    mincore(range_.start(), range_.size(), after_.data());
    const auto went = [&](size_t page) {
      return page < after_.size() && (before_[page] & ~after_[page] & 1) != 0;
    };
    const auto address_of = [&](size_t page) { return range_.begin + page * os::page_bytes(); };
    for (size_t page = 0; page < after_.size(); ++page) {
      const size_t first = page;
      while (went(page)) ++page;
      verbs::Unmapping({address_of(first), address_of(page)}, registrations).confirm();
    }
  }

 private:
  AddressRange range_;
  std::vector<unsigned char> before_;
  std::vector<unsigned char> after_;
};

}  // namespace

uintptr_t program_break() {
  return reinterpret_cast<uintptr_t>(__atomic_load_n(&__curbrk, __ATOMIC_RELAXED));
}

HeapTrim::HeapTrim(HeapBlock block) : arena_(kNoArena) {
  const AddressRange bytes = block.bytes();
  const bool may_be_registered = verbs::PageIndex::current()->may_overlap(bytes);
  if (!may_be_registered && watched_heaps.all().empty()) return;
  const os::SavedErrno saved;
  uintptr_t start = 0;
  if (block.is_in_thread_heap()) {
    start = bytes.begin & -kThreadHeapBytes;
    // A tunable can give heaps another size, and then there is no such header.
    const auto header = read_header(start);
    if (!header || header->bytes > kThreadHeapBytes || start + header->bytes < bytes.end) return;
    arena_ = header->arena;
  } else if (bytes.end <= program_break()) {
    arena_ = kMainArena;
  }
  if (may_be_registered && arena_ != kNoArena) watched_heaps.note_freed(start, arena_, bytes);
}

HeapTrim::~HeapTrim() {
  if (arena_ == kNoArena) return;
  const os::SavedErrno saved;
  for (WatchedHeap& heap : watched_heaps.all()) {
    if (heap.arena == arena_) watched_heaps.check(heap);
  }
}

int watch_full_trim(int (*trim)(size_t), size_t pad) {
  const os::SavedErrno saved;
  const uint64_t registrations = verbs::registration_count();
  std::vector<Residence> before;
  try {
    for (const WatchedHeap& heap : watched_heaps.all()) {
      if (verbs::is_registered(heap.freed())) before.emplace_back(heap.freed().pages());
    }
  } catch (const std::bad_alloc&) {
    return 0;
  }
  const int result = trim(pad);
  for (WatchedHeap& heap : watched_heaps.all()) watched_heaps.check(heap);
  for (Residence& residence : before) residence.lose_dropped_pages(registrations);
  return result;
}

}  // namespace verbena::nic::preload
