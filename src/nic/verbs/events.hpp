#pragma once

#include "abi/verbs.hpp"

namespace verbena::abi {

/// With the lock held: gives the event to every open context.
void raise_port_event(ibv_event_type type);

}  // namespace verbena::abi
