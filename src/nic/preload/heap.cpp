// The allocator's calls that may give pages back. Other allocators than glibc's do that through mappings.cpp.
#include <gnu/libc-version.h>
#include <malloc.h>

#include "nic/preload/heap_trims.hpp"
#include "nic/preload/next.hpp"
#include "nic/verbs/memory/page_index.hpp"
#include "nic/verbs/memory/registered_pages.hpp"
#include "nic/verbs/strict/monitor.hpp"

namespace verbena::nic::preload {
namespace {

using os::AddressRange;
using verbs::Unmapping;

constinit bool heap_is_glibcs = false;

bool has_regions() { return verbs::PageIndex::current() != nullptr; }

AddressRange bytes_of(void* block) {
  return heap_is_glibcs ? HeapBlock(block).bytes() : AddressRange::of(block, malloc_usable_size(block));
}

template <typename Free>
[[gnu::noinline]] void free_among_regions(void* block, Free& free_block) {
  if (verbs::strict::monitor() != nullptr) verbs::strict::note_release("free", bytes_of(block));
  if (!heap_is_glibcs) return free_block(block);
  if (const HeapBlock freed(block); freed.is_mapped()) {
    const Unmapping unmapping(freed.bytes().pages());
    free_block(block);
    unmapping.confirm();
  } else {
    const HeapTrim trim(freed);
    free_block(block);
  }
}

template <typename Resize>
void* resize_in_glibc(void* block, size_t bytes, Resize& resize) {
  const HeapBlock old(block);
  if (!old.is_mapped()) {
    const HeapTrim trim(old);
    return resize(block, bytes);
  }
  const AddressRange pages = old.bytes().pages();
  const bool shrinks = bytes != 0 && bytes <= old.bytes().size();
  const Unmapping unmapping({shrinks ? AddressRange::of(block, bytes).pages().end : pages.begin, pages.end});
  void* resized = resize(block, bytes);
  if (resized == block) {
    unmapping.confirm({HeapBlock(block).bytes().pages().end, pages.end});
  } else if (resized != nullptr || bytes == 0) {
    unmapping.confirm();
  }
  return resized;
}

}  // namespace

VERBENA_INTERPOSE(void, free, (void* block)) {
  if (!next_free.is_found()) [[unlikely]] {
    // dlsym() may free its last message, which is then lost.
    [[gnu::tls_model("initial-exec")]] static constinit thread_local volatile bool is_searching = false;
    if (is_searching) return;
    is_searching = true;
    next_free.get();
    is_searching = false;
  }
  if (block != nullptr && has_regions()) return free_among_regions(block, next_free);
  next_free(block);
}

VERBENA_INTERPOSE(void*, realloc, (void* block, size_t bytes)) {
  if (block == nullptr || !has_regions()) return next_realloc(block, bytes);
  const bool is_strict = verbs::strict::monitor() != nullptr;
  AddressRange given_up = is_strict ? bytes_of(block) : AddressRange();
  void* resized = heap_is_glibcs ? resize_in_glibc(block, bytes, next_realloc) : next_realloc(block, bytes);
  if (resized == block) given_up.begin += bytes;
  if (is_strict && (resized != nullptr || bytes == 0)) verbs::strict::note_release("realloc", given_up);
  return resized;
}

VERBENA_INTERPOSE(int, malloc_trim, (size_t pad)) {
  if (!has_regions() || !heap_is_glibcs) return next_malloc_trim(pad);
  return watch_full_trim(next_malloc_trim.get(), pad);
}

namespace {

const void* library_of(const void* function) {
  Dl_info symbol{};
  return dladdr(function, &symbol) != 0 ? symbol.dli_fbase : nullptr;
}

[[gnu::constructor]] void find_allocator() {
  find_now(next_realloc);
  heap_is_glibcs = library_of(reinterpret_cast<void*>(next_free.get())) == library_of(gnu_get_libc_version());
}

}  // namespace
}  // namespace verbena::nic::preload
