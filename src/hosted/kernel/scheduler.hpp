#pragma once

#include "hosted/kernel/process.hpp"

// Virtual time within a process: which of its threads runs, and what their calls cost. All in the kernel.
namespace verbena::hosted::kernel {

/// Lets other threads, the NIC and other processes run, until `deadline` or until something wakes this one.
void park(Wait wait, Picoseconds deadline);
/// Passes the turn on from a thread that has been taken off the list.
void pass_turn_for_good();
/// For a new thread, and a new process.
void await_first_turn(Thread& thread);
void await_process_turn();

/// Moves the running thread's time on. Everything else catches up, unless a verb is under way.
void spend(Duration cost);
/// The same for a call that may be part of a loop that does nothing else. After 2^`patience` of these they
/// begin to cost more, so that such a loop reaches its time-out, or the run's, in bounded real time.
void spend_in_loop(Duration cost, unsigned patience);
/// Reading a clock changes nothing, so the rest need not catch up each time.
Picoseconds read_clock(unsigned patience);
/// A poll found nothing. The longer that goes on, the longer each takes, but news cuts it short.
void spend_idle(Wait wait, Duration cost);
/// The running thread has moved data.
void note_work();

/// For calls that cost microseconds of real time, and for plain ones.
inline constexpr unsigned kTrapPatience = 16;
inline constexpr unsigned kCallPatience = 18;

/// The time that a sleeping thread takes to run, which the seed picks.
Picoseconds wake_up_delay();
inline void wake(Thread& thread, Picoseconds time) { thread.wake_at = std::min(thread.wake_at, time); }
/// The NIC has completed something or written to memory, which shows at `time`.
void wake_pollers(Picoseconds time);
/// Something has changed for which a thread of this process may wait; or a thread of any process.
void note_own_change();
void note_change();

}  // namespace verbena::hosted::kernel
