#pragma once

#include "core/engine/device.hpp"

namespace verbena::engine {

/// Checks the headers of arriving packets in the specification's order, and gives them to whom they are for.
/// One that fails a check is counted and dropped in silence.
void dispatch(Device& device, wire::Batch batch, Time now);

}  // namespace verbena::engine
