// The libc calls that take pages away from an address.
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdarg>

#include "nic/preload/heap_trims.hpp"
#include "nic/preload/next.hpp"
#include "nic/verbs/memory/registered_pages.hpp"
#include "nic/verbs/strict/monitor.hpp"
#include "os/memory_map.hpp"
#include "os/saved_errno.hpp"

#ifdef __x86_64__
#define VERBENA_OLDEST_GLIBC "GLIBC_2.2.5"
#else
#define VERBENA_OLDEST_GLIBC "GLIBC_2.17"
#endif

/// Like VERBENA_INTERPOSE, but in a version that is not the default: linked calls come here, and dlsym()
/// passes over it. The registration caches of UCX, Open MPI and libfabric rewrite the function that dlsym()
/// gives. That must be libc's, or they would miss what free() unmaps.
#define VERBENA_INTERPOSE_UNSEEN(result, name, parameters)                     \
  static constinit Next<result parameters> next_##name(#name);                 \
  asm(".symver unseen_" #name ", " #name "@" VERBENA_OLDEST_GLIBC ", remove"); \
  extern "C" [[gnu::visibility("default")]] result unseen_##name parameters

namespace verbena::nic::preload {
namespace {

using os::AddressRange;
using verbs::Unmapping;

// Each of these makes one system call through `call`, which gives -1 for a failure.

template <typename Call>
long take_pages(std::string_view name, AddressRange range, Call call) {
  if (!verbs::is_registered(range.pages())) return call();
  verbs::strict::note_release(name, range);
  const Unmapping unmapping(range.pages());
  const long result = call();
  if (result != -1) unmapping.confirm();
  return result;
}

template <typename Call>
long map(uintptr_t address, size_t length, long flags, Call call) {
  if ((flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) == MAP_FIXED) {
    return take_pages("mmap", AddressRange::of(address, length), call);
  }
  // If a region lies here, its pages went in some way that was not seen.
  const long result = call();
  if (result != -1) Unmapping(AddressRange::of(result, length).pages()).confirm();
  return result;
}

template <typename Call>
long remap(uintptr_t address, size_t old_length, size_t length, long flags, uintptr_t target, Call call) {
  const AddressRange all = AddressRange::of(address, old_length).pages();
  const AddressRange cut_off{AddressRange::of(address, length).pages().end, all.end};
  const bool may_move = (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0 ||
                        ((flags & MREMAP_MAYMOVE) != 0 && length > old_length);
  const Unmapping unmapping(may_move ? all : cut_off);
  const long result =
      (flags & MREMAP_FIXED) != 0 ? take_pages("mremap", AddressRange::of(target, length), call) : call();
  if (result == -1) return result;
  const AddressRange lost = static_cast<uintptr_t>(result) == address ? cut_off : all;
  verbs::strict::note_release("mremap", lost);
  unmapping.confirm(lost);
  return result;
}

/// Shared memory keeps its pages when it is told that they are not needed.
template <typename Visit>
void for_each_private_area(AddressRange range, Visit visit) {
  const os::SavedErrno saved;
  os::MemoryMap map(range);
  if (!map.is_open()) return visit(range);
  while (const auto area = map.next()) {
    if (!area->shared) visit(area->range);
  }
}

template <typename Call>
long advise(uintptr_t address, size_t length, long advice, Call call) {
  constexpr long kDontNeedLocked = 24;
  const AddressRange range = AddressRange::of(address, length).pages();
  if (advice == MADV_REMOVE) return take_pages("madvise", range, call);
  if ((advice != MADV_DONTNEED && advice != kDontNeedLocked) || !verbs::is_registered(range)) return call();
  AddressRange doubted;
  for_each_private_area(range, [&](AddressRange area) {
    verbs::strict::note_release("madvise", area);
    doubted = doubted.hull(area);
  });
  const Unmapping unmapping(doubted);
  const long result = call();
  // A gap in the range fails the call, after it has done the rest.
  if (result == 0 || errno == ENOMEM)
    for_each_private_area(doubted,
                          [&](AddressRange area) { unmapping.confirm(area, verbs::Loss::kEmptied); });
  return result;
}

/// mprotect() may have cut the attachment into several mappings.
AddressRange attachment_at(uintptr_t address) {
  const os::SavedErrno saved;
  os::MemoryMap map({address, UINTPTR_MAX});
  AddressRange all{address, address};
  const auto first = map.next();
  for (auto area = first; area && area->range.begin == all.end && area->shared &&
                          area->inode == first->inode && area->offset == all.size();
       area = map.next()) {
    all.end = area->range.end;
  }
  return all;
}

template <typename Call>
long detach(uintptr_t address, Call call) {
  return verbs::registration_count() == 0 ? call() : take_pages("shmdt", attachment_at(address), call);
}

template <typename Call>
long attach(long segment, uintptr_t address, long flags, Call call) {
  shmid_ds status{};
  if ((flags & SHM_REMAP) == 0 || shmctl(static_cast<int>(segment), IPC_STAT, &status) != 0) return call();
  return take_pages("shmat", AddressRange::of(os::page_floor(address), status.shm_segsz), call);
}

template <typename Call>
long set_break(uintptr_t wanted, Call call) {
  const AddressRange given_up{os::page_ceiling(wanted), os::page_ceiling(program_break())};
  return wanted == 0 ? call() : take_pages("brk", given_up, call);
}

uintptr_t number_of(const void* address) { return reinterpret_cast<uintptr_t>(address); }
long result_of(const void* address) { return reinterpret_cast<long>(address); }
void* pointer_of(long result) { return reinterpret_cast<void*>(result); }

/// As libc does, it reads all six, also if the caller gave fewer and the last lies in its frame.
[[gnu::no_sanitize_address, gnu::noinline]] std::array<long, 6> system_call_arguments(va_list arguments) {
  std::array<long, 6> given{};
  for (long& argument : given) argument = va_arg(arguments, long);
  return given;
}

}  // namespace

VERBENA_INTERPOSE_UNSEEN(int, munmap, (void* address, size_t length)) {
  const auto call = [&] { return next_munmap(address, length); };
  return static_cast<int>(take_pages("munmap", AddressRange::of(address, length), call));
}

VERBENA_INTERPOSE_UNSEEN(void*, mmap,
                         (void* address, size_t length, int rights, int flags, int file, off_t offset)) {
  const auto call = [&] { return result_of(next_mmap(address, length, rights, flags, file, offset)); };
  return pointer_of(map(number_of(address), length, flags, call));
}

VERBENA_INTERPOSE_UNSEEN(void*, mmap64,
                         (void* address, size_t length, int rights, int flags, int file, off_t offset)) {
  const auto call = [&] { return result_of(next_mmap64(address, length, rights, flags, file, offset)); };
  return pointer_of(map(number_of(address), length, flags, call));
}

VERBENA_INTERPOSE_UNSEEN(void*, mremap, (void* address, size_t old_length, size_t length, int flags, ...)) {
  va_list arguments;
  va_start(arguments, flags);
  void* target = va_arg(arguments, void*);
  va_end(arguments);
  const auto call = [&] { return result_of(next_mremap(address, old_length, length, flags, target)); };
  return pointer_of(remap(number_of(address), old_length, length, flags, number_of(target), call));
}

VERBENA_INTERPOSE_UNSEEN(int, madvise, (void* address, size_t length, int advice)) {
  const auto call = [&] { return next_madvise(address, length, advice); };
  return static_cast<int>(advise(number_of(address), length, advice, call));
}

VERBENA_INTERPOSE_UNSEEN(int, shmdt, (const void* address)) {
  return static_cast<int>(detach(number_of(address), [&] { return next_shmdt(address); }));
}

VERBENA_INTERPOSE_UNSEEN(void*, shmat, (int segment, const void* address, int flags)) {
  const auto call = [&] { return result_of(next_shmat(segment, address, flags)); };
  return pointer_of(attach(segment, number_of(address), flags, call));
}

VERBENA_INTERPOSE_UNSEEN(int, brk, (void* end)) {
  return static_cast<int>(set_break(number_of(end), [&] { return next_brk(end); }));
}

VERBENA_INTERPOSE_UNSEEN(void*, sbrk, (intptr_t change)) {
  const auto call = [&] { return result_of(next_sbrk(change)); };
  return pointer_of(set_break(change < 0 ? program_break() + change : 0, call));
}

/// Also where the hooks of registration caches end up, once they have taken the place of libc's functions.
VERBENA_INTERPOSE_UNSEEN(long, syscall, (long number, ...)) {
  va_list arguments;
  va_start(arguments, number);
  const std::array<long, 6> given = system_call_arguments(arguments);
  va_end(arguments);
  const auto call = [&] {
    return next_syscall(number, given[0], given[1], given[2], given[3], given[4], given[5]);
  };
  const auto low_half = [&](size_t index) { return static_cast<int>(given[index]); };
  switch (number) {
    case SYS_munmap: return take_pages("munmap", AddressRange::of(given[0], given[1]), call);
    case SYS_mmap: return map(given[0], given[1], low_half(3), call);
    case SYS_mremap: return remap(given[0], given[1], given[2], low_half(3), given[4], call);
    case SYS_madvise: return advise(given[0], given[1], low_half(2), call);
    case SYS_shmdt: return detach(given[0], call);
    case SYS_shmat: return attach(low_half(0), given[1], low_half(2), call);
    case SYS_brk: {
      // This one fails by giving the old end.
      long end = 0;
      set_break(given[0], [&] { return (end = call()) == given[0] ? 0 : -1; });
      return end;
    }
    default: return call();
  }
}

namespace {

/// A first use would take the loader's lock inside an allocator's, and clear what dlerror() has to say.
[[gnu::constructor]] void find_mapping_calls() {
  find_now(next_munmap, next_mmap, next_mmap64, next_mremap, next_madvise, next_brk, next_sbrk, next_syscall);
}

}  // namespace
}  // namespace verbena::nic::preload
