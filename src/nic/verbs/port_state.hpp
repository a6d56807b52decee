#pragma once

#include <cstdint>

namespace verbena::nic::runtime {
class Runtime;
}

// Whether the port is up. It is down while any outage lasts.
namespace verbena::nic::verbs {

enum class Outage : uint8_t { kCue = 1, kInterface = 2 };

/// With the lock held: brings the port up, and has it follow the interface of its address from then on.
void watch_port(runtime::Runtime& runtime);

/// With the lock held. True if the port changed its state, of which every context gets an event.
bool set_outage(runtime::Runtime& runtime, Outage outage, bool lasts);

/// Needs no lock.
bool is_port_up();

}  // namespace verbena::nic::verbs
