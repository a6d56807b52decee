#pragma once

#include <type_traits>
#include <utility>

#include "core/base/result.hpp"

// Inside the library a failure is a Result. These turn it into an Exception at the public interface.
namespace verbena::lib {

[[noreturn]] void raise(const Error& error);
[[noreturn]] inline void raise(const Failure& failure) { raise(failure.value()); }

template <typename T>
T value_or_raise(Result<T> result) {
  if (!result) raise(result.error());
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

}  // namespace verbena::lib
