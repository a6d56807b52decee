// A program that opens libibverbs by its path, or finds it through DT_RPATH, would get a second one with no
// device.
#include <cstring>

#include "nic/preload/next.hpp"

namespace verbena::nic::preload {
namespace {

/// Ours is loaded already, and the loader compares this name with its soname before it searches.
const char* library_for(const char* path) {
  constexpr const char* kOurs = "libibverbs.so.1";
  if (path == nullptr) return nullptr;
  const char* name = basename(path);
  const bool is_verbs =
      std::strcmp(name, "libibverbs.so") == 0 || std::strncmp(name, kOurs, std::strlen(kOurs)) == 0;
  return is_verbs ? kOurs : path;
}

}  // namespace

/// This must end in a jump: dlopen takes the search path and $ORIGIN from the object that it returns to.
VERBENA_INTERPOSE(void*, dlopen, (const char* path, int flags)) {
  return next_dlopen.get()(library_for(path), flags);
}

}  // namespace verbena::nic::preload
