// The library's own new and delete. They are local to it, as its copy of the C++ library is.
#include <new>

#include "os/reserve.hpp"

void* operator new(size_t bytes) {
  if (void* block = verbena::os::allocate(bytes)) return block;
  throw std::bad_alloc();
}

void operator delete(void* block) noexcept { verbena::os::deallocate(block); }
void operator delete(void* block, size_t /*bytes*/) noexcept { verbena::os::deallocate(block); }
