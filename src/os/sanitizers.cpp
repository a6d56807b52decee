#include "os/sanitizers.hpp"

#include <array>
#include <cstdint>

namespace verbena::os {
namespace {

constexpr uintptr_t kRunningOnValgrind = 0x1001;
constexpr uintptr_t kMakeMemoryDefined = ('M' << 24 | 'C' << 16) + 2;

/// A client request: instructions that do nothing on a processor, and that Valgrind knows. Its header has
/// them too, but a build would then need all of Valgrind.
uintptr_t ask_valgrind(uintptr_t request, uintptr_t first = 0, uintptr_t second = 0) {
  [[maybe_unused]] const std::array<uintptr_t, 6> words = {request, first, second};
  uintptr_t answer = 0;
#if defined(__x86_64__)
  asm volatile("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi; xchgq %%rbx, %%rbx"
               : "+d"(answer)
               : "a"(words.data())
               : "cc", "memory");
#elif defined(__aarch64__)
  asm volatile(
      "mov x3, %0; mov x4, %1; ror x12, x12, #3; ror x12, x12, #13; ror x12, x12, #51; ror x12, x12, #61;"
      "orr x10, x10, x10; mov %0, x3"
      : "+r"(answer)
      : "r"(words.data())
      : "cc", "memory", "x3", "x4");
#endif
  return answer;
}

}  // namespace

bool has_valgrind() { return ask_valgrind(kRunningOnValgrind) != 0; }

void announce_defined(const void* start, size_t bytes) {
  ask_valgrind(kMakeMemoryDefined, reinterpret_cast<uintptr_t>(start), bytes);
}

}  // namespace verbena::os
