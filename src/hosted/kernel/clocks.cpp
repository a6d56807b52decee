#include "hosted/kernel/clocks.hpp"

#include <elf.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/times.h>

#include <cstring>

#include "hosted/kernel/call.hpp"
#include "hosted/kernel/identity.hpp"
#include "hosted/kernel/signals.hpp"

namespace verbena::hosted::kernel {
namespace {

/// A run starts on 1 January 2025, at midnight UTC.
constexpr time_t kStartOfRun = 1'735'689'600;
constexpr Picoseconds kTick = kSecond / 100;
constexpr Picoseconds kFarSpan = kEndOfTime / 2;

time_t seconds_at_start(clockid_t clock) {
  if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_TAI ||
      clock == CLOCK_REALTIME_ALARM)
    return kStartOfRun;
  const bool counts_processor_time =
      clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID;
  return counts_processor_time ? 0 : kUptimeAtStart / kSecond;
}

timespec clock_reading(clockid_t clock) {
  timespec time{};
  if (is_in_kernel()) {
    time = to_timespec(now());
  } else {
    in_kernel([&] { time = to_timespec(read_clock(kCallPatience)); });
  }
  time.tv_sec += seconds_at_start(clock);
  return time;
}

long virtual_clock_gettime(clockid_t clock, timespec* time) {
  *time = clock_reading(clock);
  return 0;
}

long virtual_gettimeofday(timeval* time, struct timezone* zone) {
  const timespec reading = clock_reading(CLOCK_REALTIME);
  if (time != nullptr) *time = {reading.tv_sec, reading.tv_nsec / 1000};
  if (zone != nullptr) *zone = {};
  return 0;
}

long virtual_time(time_t* time) {
  const time_t seconds = clock_reading(CLOCK_REALTIME).tv_sec;
  if (time != nullptr) *time = seconds;
  return seconds;
}

long virtual_getcpu(unsigned* processor, unsigned* node) {
  for (unsigned* answer : {processor, node}) {
    if (answer != nullptr) *answer = 0;
  }
  return 0;
}

// The C library has chosen this function before it is replaced, and gives its errors to the program.
long virtual_getrandom(void* bytes, size_t count, unsigned /*flags*/, void* /*state*/, size_t state_bytes) {
  const bool asks_for_parameters = state_bytes == SIZE_MAX;
  if (asks_for_parameters) return -ENOSYS;
  in_kernel([&] { fill_randomly(bytes, count); });
  return static_cast<long>(count);
}

uintptr_t replacement_for(std::string_view name) {
  if (name == "__vdso_clock_gettime") return reinterpret_cast<uintptr_t>(virtual_clock_gettime);
  if (name == "__vdso_gettimeofday") return reinterpret_cast<uintptr_t>(virtual_gettimeofday);
  if (name == "__vdso_time") return reinterpret_cast<uintptr_t>(virtual_time);
  if (name == "__vdso_getcpu") return reinterpret_cast<uintptr_t>(virtual_getcpu);
  if (name == "__vdso_getrandom") return reinterpret_cast<uintptr_t>(virtual_getrandom);
  return 0;
}

long sleep_until(Picoseconds deadline, timespec* left) {
  note_sleep(deadline);
  ++exchange().fruitless_calls;
  while (now() < deadline) {
    if (interruption(false) != 0) {
      if (left != nullptr) *left = to_timespec(time_until(deadline));
      return -EINTR;
    }
    park(Wait::kSleep, deadline + wake_up_delay());
  }
  return 0;
}

long clock_sleep(clockid_t clock, int flags, const timespec& time, timespec* left) {
  if (time.tv_sec < 0 || time.tv_nsec < 0 || time.tv_nsec >= 1'000'000'000) return -EINVAL;
  return (flags & TIMER_ABSTIME) != 0 ? sleep_until(deadline_at(clock, time), nullptr)
                                      : sleep_until(deadline_after(&time), left);
}

long describe_system(struct sysinfo& system) {
  const long result = real(SYS_sysinfo, &system);
  system = {.uptime = static_cast<long>((kUptimeAtStart + now()) / kSecond),
            .totalram = system.totalram,
            .freeram = system.totalram,
            .mem_unit = system.mem_unit};
  return result;
}

}  // namespace

Picoseconds to_span(const timespec& time) {
  if (time.tv_sec < 0) return 0;
  const auto seconds = static_cast<Picoseconds>(time.tv_sec);
  return seconds >= kFarSpan / kSecond ? kFarSpan : seconds * kSecond + time.tv_nsec * sim::kNanosecond;
}

timespec to_timespec(Picoseconds span) {
  return {static_cast<time_t>(span / kSecond), static_cast<long>(span % kSecond / sim::kNanosecond)};
}

timeval to_timeval(Picoseconds span) {
  const timespec time = to_timespec(span);
  return {time.tv_sec, time.tv_nsec / 1000};
}

Picoseconds deadline_after(const timespec* timeout) {
  return timeout != nullptr ? now() + to_span(*timeout) : kEndOfTime;
}

Picoseconds deadline_at(clockid_t clock, const timespec& time) {
  return to_span(timespec{time.tv_sec - seconds_at_start(clock), time.tv_nsec});
}

void note_sleep(Picoseconds deadline) {
  if (deadline < kFarSpan)
    exchange().longest_sleep = std::max(exchange().longest_sleep, time_until(deadline));
}

void replace_vdso() {
  const auto* image = std::bit_cast<const char*>(getauxval(AT_SYSINFO_EHDR));
  if (image == nullptr) return;
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(image);
  const std::span sections(reinterpret_cast<const Elf64_Shdr*>(image + header.e_shoff), header.e_shnum);
  const auto table = std::ranges::find(sections, SHT_DYNSYM, &Elf64_Shdr::sh_type);
  // As a debugger sets a breakpoint. This works where Linux has sealed the mapping against mprotect.
  const long memory = real(SYS_open, "/proc/self/mem", O_RDWR);
  if (table == sections.end()) abandon_run("has a vDSO without symbols");
  const std::span symbols(reinterpret_cast<const Elf64_Sym*>(image + table->sh_offset),
                          table->sh_size / sizeof(Elf64_Sym));
  for (const Elf64_Sym& symbol : symbols) {
    const uintptr_t target = replacement_for(image + sections[table->sh_link].sh_offset + symbol.st_name);
    if (target == 0) continue;
    // movabs $target, %rax; jmp *%rax. Functions start at multiples of 16, so there is room.
    std::array<unsigned char, 12> jump{0x48, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xe0};
    std::memcpy(&jump[2], &target, sizeof target);
    if (real(SYS_pwrite64, memory, jump.data(), jump.size(), image + symbol.st_value) < 0) {
      abandon_run("cannot be given virtual clocks, since this kernel refuses writes through /proc/self/mem");
    }
  }
  real(SYS_close, memory);
}

Outcome handle_clock_call(Call& call) {
  switch (call.number) {
    case SYS_clock_gettime: return virtual_clock_gettime(call.at(0), call.at<timespec*>(1));
    case SYS_gettimeofday: return virtual_gettimeofday(call.at<timeval*>(0), call.at<struct timezone*>(1));
    case SYS_time: return virtual_time(call.at<time_t*>(0));
    case SYS_getcpu: return virtual_getcpu(call.at<unsigned*>(0), call.at<unsigned*>(1));
    case SYS_nanosleep: return clock_sleep(CLOCK_MONOTONIC, 0, *call.at<timespec*>(0), call.at<timespec*>(1));
    case SYS_clock_nanosleep:
      return clock_sleep(call.at(0), call.at(1), *call.at<timespec*>(2), call.at<timespec*>(3));
    case SYS_sched_yield: spend_idle(Wait::kPolling, {}); return 0;
    case SYS_getrusage: *call.at<rusage*>(1) = {.ru_utime = to_timeval(now())}; return 0;
    case SYS_times:
      if (auto* used = call.at<tms*>(0)) *used = {.tms_utime = static_cast<clock_t>(now() / kTick)};
      return now() / kTick;
    case SYS_sysinfo: return describe_system(*call.at<struct sysinfo*>(0));
    case SYS_settimeofday:
    case SYS_clock_settime:
    case SYS_clock_adjtime:
    case SYS_adjtimex: return -EPERM;
    default: return std::nullopt;
  }
}

}  // namespace verbena::hosted::kernel
