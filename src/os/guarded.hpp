#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

// Access to memory that its owner may have protected or unmapped. A fault here must become an error and not
// end the program.
namespace verbena::os {

/// Call it before the functions below. Faults outside them stay the program's.
void install_memory_guard();

/// Runs `work(context)`. False if it faulted, and then it was abandoned: it must own nothing.
bool guarded_call(void (*work)(void*), void* context);

template <typename Work>
bool guarded(Work work) {
  return guarded_call([](void* context) { (*static_cast<Work*>(context))(); }, &work);
}

/// False if some of the memory is not mapped. The last byte lands last.
bool guarded_copy(void* to, const void* from, size_t bytes);
/// The same, in any order, into aligned memory that another core has read, and will read next.
bool guarded_copy_for_peer(void* to, const void* from, size_t bytes);

/// These give the word as it was, or nothing if it is not mapped.
std::optional<uint64_t> guarded_fetch_add(uint64_t* target, uint64_t addend);
std::optional<uint64_t> guarded_compare_swap(uint64_t* target, uint64_t expected, uint64_t desired);

}  // namespace verbena::os
