#include "os/guarded.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csetjmp>
#include <csignal>
#include <cstdint>
#include <cstring>

#include "os/fault_signals.hpp"
#include "os/sanitizers.hpp"

namespace verbena::os {
namespace {

// The compiler's own jump saves three words. Sanitizers and other processors need the C library's.
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define VERBENA_PLAIN_X86
using Landing = void* [5];
#define VERBENA_MARK(landing) __builtin_setjmp(landing)
#define VERBENA_JUMP(landing) __builtin_longjmp(landing, 1)
#else
using Landing = sigjmp_buf;
#define VERBENA_MARK(landing) sigsetjmp(landing, 0)
#define VERBENA_JUMP(landing) siglongjmp(landing, 1)
#endif

[[gnu::tls_model("initial-exec")]] constinit thread_local Landing* current_landing = nullptr;

#ifdef VERBENA_PLAIN_X86
constexpr size_t kMostBytesByWords = 64;
constexpr uintptr_t kCopyWordsCodeBytes = 64;

/// A short copy is cheaper than marking a landing. This one touches no stack, so the handler can tell its
/// faults by their address, and make it return as fail_copy() does. `bytes` is a multiple of 8, and not 0.
[[gnu::naked, gnu::noinline, gnu::aligned(kCopyWordsCodeBytes)]] bool copy_words(void* /*to*/,
                                                                                 const void* /*from*/,
                                                                                 size_t /*bytes*/) {
  asm(R"(
        xor %ecx, %ecx
    1:  mov (%rsi,%rcx), %rax
        mov %rax, (%rdi,%rcx)
        add $8, %rcx
        cmp %rdx, %rcx
        jb 1b
        mov $1, %eax
        ret
        .p2align 6)");
}

bool fail_copy() { return false; }

bool abandon_copy_words(ucontext_t& context) {
  greg_t& instruction = context.uc_mcontext.gregs[REG_RIP];
  if (instruction - reinterpret_cast<uintptr_t>(copy_words) >= kCopyWordsCodeBytes) return false;
  instruction = reinterpret_cast<greg_t>(fail_copy);
  return true;
}
#endif

[[noreturn]] void land() { VERBENA_JUMP(*current_landing); }

bool abandon_access(ucontext_t& context) {
#ifdef VERBENA_PLAIN_X86
  if (abandon_copy_words(context)) return true;
#endif
  if (current_landing == nullptr) return false;
#ifdef __x86_64__
  // The handler returns into a call of land(). A jump out of it would upset a ThreadSanitizer that wraps it.
  greg_t& stack = context.uc_mcontext.gregs[REG_RSP];
  stack = (stack & ~greg_t{15}) - 8;
  context.uc_mcontext.gregs[REG_RIP] = reinterpret_cast<greg_t>(land);
  return true;
#else
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &context.uc_sigmask, nullptr, _NSIG / 8);
  land();
#endif
}

template <typename Work>
[[gnu::noinline]] bool attempt_while_open(Work work) {
  const DeviceAccess unwatched;
  Landing landing;
  if (VERBENA_MARK(landing) != 0) {
    current_landing = nullptr;
    return false;
  }
  current_landing = &landing;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  // The compiler expects jumps only out of calls that it cannot see into. Without one, it drops the landing.
  void (*volatile call)(Work&) = [](Work& hidden) { hidden(); };
  call(work);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  current_landing = nullptr;
  return true;
}

template <typename Work>
bool attempt(Work work) {
  if (fault_signals_open) [[likely]] {
    return attempt_while_open(work);
  }
  const FaultSignalsOpener opener;
  return attempt_while_open(work);
}

// ThreadSanitizer holds a lock during its own atomics, which a fault would never release.
#define VERBENA_BARE_ATOMIC gnu::no_sanitize_thread

[[VERBENA_BARE_ATOMIC]] void store_byte(std::byte& target, std::byte value) {
  __atomic_store(&target, &value, __ATOMIC_RELEASE);
}

[[VERBENA_BARE_ATOMIC]] uint64_t fetch_add(uint64_t& target, uint64_t addend) {
  return __sync_fetch_and_add(&target, addend);
}

[[VERBENA_BARE_ATOMIC]] uint64_t compare_swap(uint64_t& target, uint64_t expected, uint64_t desired) {
  return __sync_val_compare_and_swap(&target, expected, desired);
}

/// The last word goes in one store, so that a program that watches a flag or a counter there sees it whole.
void copy_in_order(std::byte* to, const std::byte* from, size_t bytes) {
  if (bytes < sizeof(uint64_t)) {
    for (size_t i = 0; i < bytes; ++i) store_byte(to[i], from[i]);
    return;
  }
  const size_t body = bytes - sizeof(uint64_t);
  if (body != 0) std::memcpy(to, from, body);
#ifdef __x86_64__
  std::atomic_signal_fence(std::memory_order_release);
#else
  std::atomic_thread_fence(std::memory_order_release);
#endif
  std::memcpy(to + body, from + body, sizeof(uint64_t));
}

}  // namespace

void install_memory_guard() { catch_faults(abandon_access); }

bool guarded_call(void (*work)(void*), void* context) {
  return attempt([=] { work(context); });
}

bool guarded_copy(void* to, const void* from, size_t bytes) {
  if (has_address_sanitizer()) [[unlikely]] {
    announce_access(from, bytes, false);
    announce_access(to, bytes, true);
  }
#ifdef VERBENA_PLAIN_X86
  if (bytes - 1 < kMostBytesByWords && bytes % sizeof(uint64_t) == 0 && fault_signals_open) {
    return copy_words(to, from, bytes);
  }
#endif
  return attempt(
      [=] { copy_in_order(static_cast<std::byte*>(to), static_cast<const std::byte*>(from), bytes); });
}

bool guarded_copy_for_peer(void* to, const void* from, size_t bytes) {
#ifdef VERBENA_PLAIN_X86
  // Vector stores first fetch each line from the peer's cache, and the string instruction does not. Where the
  // two cores share no cache, that is four times as fast. memcpy() chooses by the processor and libc's
  // release.
  constexpr size_t kLeastStringBytes = 2048;
  if (bytes >= kLeastStringBytes && !has_address_sanitizer()) {
    return attempt([=]() mutable {
      asm volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
    });
  }
#endif
  return guarded_copy(to, from, bytes);
}

std::optional<uint64_t> guarded_fetch_add(uint64_t* target, uint64_t addend) {
  announce_access(target, sizeof *target, true);
  uint64_t original = 0;
  if (!attempt([&] { original = fetch_add(*target, addend); })) return std::nullopt;
  return original;
}

std::optional<uint64_t> guarded_compare_swap(uint64_t* target, uint64_t expected, uint64_t desired) {
  announce_access(target, sizeof *target, true);
  uint64_t original = 0;
  if (!attempt([&] { original = compare_swap(*target, expected, desired); })) return std::nullopt;
  return original;
}

}  // namespace verbena::os
