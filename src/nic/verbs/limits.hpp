#pragma once

#include <cerrno>
#include <cstdint>
#include <string_view>

#include "core/base/result.hpp"

// What ibv_query_device reports and the verbs enforce, where the engine sets no limit of its own.
namespace verbena::nic::verbs {

inline constexpr uint32_t kMaxObjects = 1 << 20;  ///< Of each kind but queue pairs.
inline constexpr uint32_t kMaxWorkRequests = 1 << 15;
inline constexpr uint32_t kMaxSharedReceives = 1 << 20;
inline constexpr uint32_t kMaxCompletions = (1 << 22) - 1;
inline constexpr uint32_t kMaxInlineBytes = 1024;
inline constexpr uint32_t kCompletionVectors = 16;
inline constexpr uint32_t kMaxGroupsPerQueuePair = 64;

/// EINVAL, with the name and the value, unless it lies from `least` to `most`.
inline Result<> check_range(std::string_view name, int64_t value, int64_t least, int64_t most) {
  if (value >= least && value <= most) return {};
  if (least == most) return refuse(EINVAL, "{} is {}; it must be {}", name, value, least);
  return refuse(EINVAL, "{} is {}; it must be from {} to {}", name, value, least, most);
}

/// Refuses with `code` if `value` has bits besides the `known` ones.
inline Result<> check_bits(std::string_view name, uint64_t value, uint64_t known, int code = EINVAL) {
  if ((value & ~known) == 0) return {};
  return refuse(code, "{} has the unsupported bits {:#x}", name, value & ~known);
}

/// The first failure, if there is one.
inline Result<> check_all(std::initializer_list<Result<>> checks) {
  for (const Result<>& check : checks) {
    if (!check) return check;
  }
  return {};
}

}  // namespace verbena::nic::verbs
