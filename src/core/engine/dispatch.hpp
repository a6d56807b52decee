#pragma once

#include "core/engine/device.hpp"

namespace verbena::engine {

/// Checks an arriving packet's headers in the specification's order, and gives it to whom it is for.
/// One that fails a check is counted and dropped in silence.
void dispatch(Device& device, const wire::Packet& packet, Time now);

}  // namespace verbena::engine
