#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstdint>

#include "core/base/random.hpp"
#include "hosted/exchange/adapter.hpp"
#include "sim/model/programs.hpp"

// The memory that the simulator shares with the processes of a run. Only one of them runs at a time, and only
// one of its threads, so nothing here has a lock. docs/internals/hosted-design.md tells how the turn goes
// round.
namespace verbena::hosted {

// Every process inherits these descriptors, and cannot close them. So no path of a run reaches the programs.
inline constexpr int kLibraryDescriptor = 1020;
inline constexpr int kExchangeDescriptor = 1021;
/// A pipe whose other end the simulator holds. The kernel kills each process when that closes.
inline constexpr int kLifelineDescriptor = 1023;
inline constexpr std::string_view kLibraryPath = "/proc/self/fd/1020";
inline constexpr std::string_view kFolderPath = "/proc/self/fd/1022";

inline constexpr uint32_t kMaxProcesses = 1 << 18;  ///< Over a whole run: no entry is used twice.
inline constexpr uint32_t kNoProcess = UINT32_MAX;
/// Programs see ids from here up, which is above any that Linux gives out.
inline constexpr pid_t kFirstProcessId = 5'000'000;

/// Why a thread does not run, from the least telling to the most.
enum class Wait : uint8_t { kCost, kFutex, kSleep, kSignal, kChild, kDescriptor, kPolling, kSpinning };

/// A word on which one party sleeps until it is given the turn.
using Turn = std::atomic<uint32_t>;

struct ProcessEntry {
  Turn turn{0};
  pid_t real_id = 0;
  uint32_t parent = kNoProcess;
  uint32_t instance = 0;  ///< Of the program, on one host, that it descends from.
  sim::NodeId host = 0;
  uint32_t slot = 0;  ///< While it has the device open.
  Random random{0};
  uint64_t signal_mask = 0;  ///< Carried over exec.

  Picoseconds now = 0;
  Picoseconds next = 0;  ///< When it next has work of its own.
  /// When to look again at its descriptors, children, signals and shared futexes.
  Picoseconds look_at = kEndOfTime;
  bool watches_others = false;  ///< A thread waits for one of those.
  bool signalled = false;
  bool ended = false;
  uint8_t sent_fault = 0;  ///< A signal that somebody has sent, of those that the library itself handles.

  // For messages.
  Wait wait = Wait::kCost;
  bool counts_while_waiting = false;
  int system_call = -1;  ///< The one that is under way.
  std::array<char, 64> name{};

  engine::Counters counters;
};

/// Why a process gives the turn back. After any but the first three it has the turn again at once.
enum class Request : uint8_t {
  kYield,
  kExit,
  kFail,  ///< Exchange::failure says why the run cannot go on.
  kOpenDevice,
  kCloseDevice,
  kRoute,
  kTouchContext,
  kClaimService,
  kReleaseService,
  kFindIncarnation,
};

struct Exchange {
  Turn simulator_turn{0};
  uint32_t running = 0;  ///< The process that has the turn.
  Picoseconds window_end = 0;
  Request request = Request::kYield;
  std::array<char, 512> failure{};
  /// Counts the calls that take virtual time, so that the simulator can tell when none come.
  std::atomic<uint64_t> calls{0};

  /// The earliest time in this turn at which the process changed something that others may wait for.
  Picoseconds changed_at = kEndOfTime;
  /// When a program last sent, wrote, started or ended; and since then, the longest sleep, and how many calls
  /// found nothing.
  Picoseconds progress_at = 0;
  Picoseconds longest_sleep = 0;
  uint64_t fruitless_calls = 0;

  uint64_t run = 0;  ///< Tells this run's sockets from another's.
  sim::CallCosts costs;
  uint32_t mtu = 0;
  std::array<uint64_t, 16> processors{};  ///< The affinity mask that programs are told of.
  std::array<bool, 1 << 16> is_host{};    ///< By node.
  uint32_t threads_started = 0;
  uint32_t ports_chosen = 0;

  AdapterExchange adapter;

  uint32_t process_count = 0;
  /// Only the first `process_count` are constructed.
  ProcessEntry* processes() { return reinterpret_cast<ProcessEntry*>(this + 1); }

  void note_call() { calls.store(calls.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed); }
  void note_progress(Picoseconds now) {
    progress_at = std::max(progress_at, now);
    longest_sleep = fruitless_calls = 0;
  }
};

inline constexpr size_t kExchangeBytes = sizeof(Exchange) + kMaxProcesses * sizeof(ProcessEntry);

}  // namespace verbena::hosted
