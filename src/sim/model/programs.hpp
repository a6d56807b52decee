#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/result.hpp"
#include "core/base/time.hpp"
#include "sim/model/traffic.hpp"

// Real programs that run on simulated hosts. docs/guides/hosted-programs.md says what each setting does.
namespace verbena::sim {

/// One command, which runs once on each of its hosts.
struct Program {
  std::vector<NodeId> hosts;
  std::string command;
  Duration start{0};
  bool server = false;                  ///< The run does not wait for it.
  uint8_t priority = kDefaultPriority;  ///< Of its packets whose traffic class names none.
};

/// The virtual time that a program's calls take.
struct CallCosts {
  Duration post{100};
  Duration poll{20};
  Duration clock{20};
  Duration system_call{200};
  Duration wake_up = std::chrono::microseconds(4);  ///< The mean; the seed picks each one.
  Duration socket = std::chrono::microseconds(10);  ///< Until a process sees what another has written.
};

struct ProgramSettings {
  CallCosts costs;
  Duration idle_limit = std::chrono::seconds(10);    ///< Of virtual time in which programs only wait.
  Duration compute_limit = std::chrono::seconds(5);  ///< Of processor time between two calls.
};

class Simulation;

struct Programs {
  std::vector<Program> entries;
  ProgramSettings settings;
  /// What runs them, which lies above the simulator. hosted::enable_programs sets it.
  std::function<std::unique_ptr<Workload>(Simulation&)> make_runner;
};

/// The most hosts that the entries may name together. Each is a real process.
inline constexpr size_t kMaxPrograms = 900;
inline constexpr size_t kMaxProgramPorts = 16;  ///< Of one host.

/// What is wrong with one entry, or with an MTU for programs.
Result<> check_program(const Topology& topology, const Program& program);
Result<> check_program_mtu(uint32_t mtu);

/// The file of one entry's output on one host.
inline std::string output_name(uint32_t entry, NodeId host) {
  return fmt::format("{}-{}.out", entry + 1, host);
}

/// One entry on one host.
struct ProgramResult {
  enum class End : uint8_t { kNotStarted, kStopped, kExited, kKilled };

  uint32_t entry = 0;  ///< Its index in Programs::entries.
  NodeId host = 0;
  std::string command;
  End end = End::kNotStarted;
  int status = 0;  ///< The exit status, or the signal.
  bool failed = false;
  Duration start_time{0};
  Duration end_time{0};
  std::string output;  ///< The end of it.
};

/// What one queue pair of a program sent to one host.
struct QueuePairResult {
  uint32_t entry = 0;
  NodeId host = 0;
  uint32_t number = 0;
  NodeId peer = 0;
  uint8_t priority = 0;
  uint64_t packets_sent = 0;
  uint64_t bytes_sent = 0;  ///< Payload, with resends.
  uint64_t packets_resent = 0;
  uint64_t marks_echoed = 0;
  Duration first_sent{0};
  Duration last_heard{0};  ///< When it last sent or received.
};

}  // namespace verbena::sim
