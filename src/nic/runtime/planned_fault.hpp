#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "core/base/result.hpp"
#include "core/base/time.hpp"
#include "core/engine/work.hpp"

namespace verbena::nic::runtime {

/// A fault that happens once, at a chosen point of a process's life.
struct PlannedFault {
  enum class Kind : uint8_t { kRequest, kQueuePairError, kPortDown, kRegistration, kConnection };

  Kind kind = Kind::kRequest;
  /// Which send request, registration or incoming connection sets it off, from 1. 0: `delay` does.
  uint64_t count = 0;
  Duration delay{0};  ///< From the first ibv_open_device.
  engine::Status status = engine::Status::kRetryExceeded;
  std::optional<Duration> outage;  ///< How long the port stays down. Nothing: for ever.
};

/// A list with commas of "request:N[:STATUS]", "qp-error:N|TIME", "port-down:N|TIME[:DURATION]",
/// "registration:N" and "connection:N".
Result<std::vector<PlannedFault>> parse_planned_faults(std::string_view text);

}  // namespace verbena::nic::runtime
