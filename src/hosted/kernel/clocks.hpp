#pragma once

#include <sys/time.h>

#include <ctime>

#include "hosted/kernel/process.hpp"

// Every clock follows virtual time.
namespace verbena::hosted::kernel {

inline constexpr Picoseconds kSecond = 1'000'000'000 * sim::kNanosecond;
/// Of the cycle counter, and so the speed that /proc/cpuinfo gives.
inline constexpr Picoseconds kCycle = sim::kNanosecond;

/// Where the monotonic clocks start. Programs take a reading of 0 seconds for none, as MPI_Wtime does.
inline constexpr Picoseconds kUptimeAtStart = 100 * kSecond;

/// The NIC keeps the monotonic clock's time, as the live one does.
inline Time to_monotonic(Picoseconds time) { return sim::to_time(time + kUptimeAtStart); }
inline Picoseconds from_monotonic(Time time) {
  return time == kNever ? kEndOfTime : std::max(sim::to_picoseconds(time), kUptimeAtStart) - kUptimeAtStart;
}

/// Far times saturate, and leave room to add a present one.
Picoseconds to_span(const timespec& time);
inline Picoseconds to_span(const timeval& time) {
  return to_span(timespec{time.tv_sec, time.tv_usec * 1000});
}
timespec to_timespec(Picoseconds span);
timeval to_timeval(Picoseconds span);

/// Null: never.
Picoseconds deadline_after(const timespec* timeout);
Picoseconds deadline_at(clockid_t clock, const timespec& time);
inline Picoseconds time_until(Picoseconds deadline) { return deadline - std::min(deadline, now()); }
/// The program means to be quiet until then, which the run's idle limit allows for.
void note_sleep(Picoseconds deadline);

/// The C library reads clocks through code that Linux maps into each process. This points it at ours.
void replace_vdso();

}  // namespace verbena::hosted::kernel
