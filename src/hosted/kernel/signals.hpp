#pragma once

#include "hosted/kernel/process.hpp"

// A signal is a real one, but a thread has all of them blocked unless it runs the program's code. So Linux
// keeps it pending until its thread has the turn, and leaves the kernel.
namespace verbena::hosted::kernel {

/// Asks a thread that makes no calls whether it spins. Linux itself never sends it.
inline constexpr int kNudgeSignal = SIGSTKFLT;
/// Never blocked, since a fault would then kill the process.
inline constexpr SignalSet kFaultSignals =
    signal_bit(SIGSYS) | signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGTRAP);
/// What the program sets for these is only recorded.
inline constexpr SignalSet kOwnSignals = kFaultSignals | signal_bit(kNudgeSignal);

using SignalHandler = void (*)(int, siginfo_t*, void*);

void install_own_handler(int number, SignalHandler handler);
/// Does with one of kOwnSignals what the program has asked for.
void pass_to_program(int number, siginfo_t* info, ucontext_t* context);

/// The mask that returning from a handler restores.
inline SignalSet& mask_of(ucontext_t& context) { return *reinterpret_cast<SignalSet*>(&context.uc_sigmask); }
void set_real_mask(SignalSet mask);
/// Until the running thread leaves the kernel.
void block_signals();

/// Wakes the threads that have a signal to handle.
void wake_for_signals();
/// Nothing is pending (0), or a call that waits must give up (-EINTR), or may also start again (kRestart).
long interruption(bool restartable);
/// Runs the handlers of what is pending, with the mask that a call such as ppoll has set for its wait.
void deliver_under_present_mask();

/// `thread` is null for any. `info` may be.
long signal_own_process(Thread* thread, int number, const siginfo_t* info = nullptr);

}  // namespace verbena::hosted::kernel
