#pragma once

#include <dlfcn.h>

#include <atomic>

namespace verbena::nic::verbs {

/// The function that an interposed one hides. It is looked up at its first use and without a lock, since
/// calls come before constructors have run, from allocators and from signal handlers.
template <typename Function>
class Next {
 public:
  explicit constexpr Next(const char* name) : name_(name) {}

  template <typename... Args>
  auto operator()(Args... arguments) {
    Function* function = function_.load(std::memory_order_relaxed);
    if (function == nullptr) {
      function = reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name_));
      function_.store(function, std::memory_order_relaxed);
    }
    return function(arguments...);
  }

 private:
  const char* name_;
  std::atomic<Function*> function_ = nullptr;
};

}  // namespace verbena::nic::verbs

/// Begins the definition of libc's function `name`, and makes `next_<name>` call the real one. The
/// definition has another name in C++, which keeps it clear of the inline wrappers in libc's headers.
#define VERBENA_INTERPOSE(result, name, parameters)                                         \
  static constinit verbena::nic::verbs::Next<result parameters> next_##name(#name);         \
  extern "C" [[gnu::visibility("default")]] result interposed_##name parameters asm(#name); \
  result interposed_##name parameters

/// Exports the interposed `name` as `twin` too: on 64-bit Linux, open64 and the like are the plain calls.
#define VERBENA_INTERPOSE_TWIN(name, twin) \
  asm(".globl " #twin "\n.type " #twin ", %function\n.set " #twin ", " #name)
