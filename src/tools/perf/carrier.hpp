#pragma once

#include <optional>
#include <span>
#include <stdexcept>
#include <verbena/channels.hpp>

#include "core/base/result.hpp"

namespace verbena::tools::perf {

/// The channel on which the two programs talk: the plan, "ready", "done", and "ok" or what went wrong.
inline constexpr uint32_t kControlChannel = UINT32_MAX;

struct Arrival {
  uint32_t channel = 0;
  std::span<const std::byte> bytes;
  Message message;    ///< From libverbena.
  uint64_t slot = 0;  ///< From plain verbs.
};

/// Moves the messages of numbered channels, in one of the ways that are compared. Failures throw.
class Carrier {
 public:
  virtual ~Carrier() = default;

  /// The bytes are empty, or lie in the memory that the carrier was given.
  virtual void send(uint32_t channel, std::span<const std::byte> bytes) = 0;
  /// Waits for a few milliseconds at most.
  virtual std::optional<Arrival> next() = 0;
  /// The message is handled.
  virtual void release(Arrival& arrival) = 0;
};

template <typename T>
T value_or_throw(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

}  // namespace verbena::tools::perf
