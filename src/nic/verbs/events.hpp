#pragma once

#include "nic/verbs/verbs.hpp"

namespace verbena::nic::verbs {

/// With the lock held: gives the event to every open context.
void raise_port_event(ibv_event_type type);

}  // namespace verbena::nic::verbs
