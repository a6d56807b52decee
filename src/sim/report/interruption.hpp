#pragma once

// Ctrl-C, or the SIGTERM of a batch system, asks runs to stop where they are.
namespace verbena::sim {

/// From now on the first SIGINT or SIGTERM is only noted. A later one ends the process.
void catch_interruptions();
bool is_interrupted();
/// Ends the process by the signal that was noted, if any, so that a shell's loop ends too.
void end_if_interrupted();

}  // namespace verbena::sim
