#pragma once

#include <dlfcn.h>

#include <atomic>

namespace verbena::nic::preload {

/// The function that an interposed one hides. It is looked up at its first use and without a lock, since
/// calls come before constructors have run, from allocators and from signal handlers.
template <typename Function>
class Next {
 public:
  /// Where glibc has several versions of a function, name the latest: before 2.36, dlsym gives the oldest.
  explicit constexpr Next(const char* name, const char* version = nullptr) : name_(name), version_(version) {}

  bool is_found() const { return function_.load(std::memory_order_relaxed) != nullptr; }
  Function* get() {
    Function* function = function_.load(std::memory_order_relaxed);
    if (function == nullptr) {
      void* found = version_ != nullptr ? dlvsym(RTLD_NEXT, name_, version_) : nullptr;
      function = reinterpret_cast<Function*>(found != nullptr ? found : dlsym(RTLD_NEXT, name_));
      function_.store(function, std::memory_order_relaxed);
    }
    return function;
  }

  template <typename... Args>
  auto operator()(Args... arguments) {
    return get()(arguments...);
  }

 private:
  const char* name_;
  const char* version_;
  std::atomic<Function*> function_ = nullptr;
};

template <typename... Function>
void find_now(Next<Function>&... hidden) {
  (hidden.get(), ...);
}

}  // namespace verbena::nic::preload

/// Begins the definition of libc's function `name`, and makes `next_<name>` call the real one. The
/// definition has another name in C++, which keeps it clear of the inline wrappers in libc's headers.
#define VERBENA_INTERPOSE(result, name, parameters) \
  VERBENA_INTERPOSE_VERSION(result, name, nullptr, parameters)

#define VERBENA_INTERPOSE_VERSION(result, name, version, parameters)                           \
  static constinit verbena::nic::preload::Next<result parameters> next_##name(#name, version); \
  extern "C" [[gnu::visibility("default")]] result interposed_##name parameters asm(#name);    \
  result interposed_##name parameters

/// Exports the interposed `name` as `twin` too: on 64-bit Linux, open64 and the like are the plain calls.
#define VERBENA_INTERPOSE_TWIN(name, twin) \
  extern "C" [[gnu::visibility("default"), \
               gnu::alias(#name)]] decltype(interposed_##name) interposed_##twin asm(#twin)
