#pragma once

#include "core/multicast/switch.hpp"

namespace verbena::tools {

/// Whether this process is a program on a simulated host.
bool is_on_simulated_host();

/// Drives a multicast::Switch from that host's port, until `stop` is readable.
Result<> run_hosted_switch(multicast::SwitchConfig config, uint16_t control_port, bool quiet, int stop);

}  // namespace verbena::tools
