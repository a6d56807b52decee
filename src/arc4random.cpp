// libstdc++'s std::random_device calls arc4random, which glibc lacks before 2.36. The linker gives it this
// one.
#include <unistd.h>

#include <cstdint>
#include <cstdlib>

extern "C" uint32_t wrapped_arc4random() asm("__wrap_arc4random");

uint32_t wrapped_arc4random() {
  uint32_t value = 0;
  if (getentropy(&value, sizeof value) != 0) std::abort();  // As glibc's does.
  return value;
}
