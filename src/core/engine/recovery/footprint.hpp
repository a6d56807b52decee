#pragma once

#include <cstdint>

#include "core/engine/config.hpp"

namespace verbena::engine {

/// The NIC memory that selective recovery adds, in bytes for each connection, when `connections` share the
/// two pools. For the paper's variant these are its fields at their hardware widths. For ours they are the
/// objects as this engine allocates them, pointers and padding included.
double recovery_bytes_per_connection(const RecoveryConfig& config, uint32_t connections);

}  // namespace verbena::engine
