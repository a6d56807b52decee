#pragma once

#include "hosted/kernel/thread.hpp"

namespace verbena::hosted::kernel {

/// Has the calling thread's system calls, readings of the cycle counter and long loops come to this library.
void arm_traps(Thread& thread);
/// The loader reads the cycle counter before this library is there.
void trap_cycle_counter(bool trap);
/// Has Linux kill this process when the simulator ends.
void tie_to_simulator();

}  // namespace verbena::hosted::kernel
