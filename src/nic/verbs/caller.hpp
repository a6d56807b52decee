#pragma once

#include <dlfcn.h>

#include <cstring>

namespace verbena::nic::verbs {

/// Whether `code`, such as a return address, lies in a library with `name` in its path.
inline bool is_in_library(const void* code, const char* name) {
  Dl_info object{};
  return dladdr(code, &object) != 0 && object.dli_fname != nullptr &&
         std::strstr(object.dli_fname, name) != nullptr;
}

}  // namespace verbena::nic::verbs
