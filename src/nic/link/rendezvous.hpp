#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "core/base/result.hpp"
#include "nic/link/fault_command.hpp"
#include "os/descriptor.hpp"

// How the processes of one network namespace meet. Each listens on an abstract Unix socket that is named
// after its slot. Binding the name is what makes the slot its own, and the name goes with the process.
namespace verbena::nic::link {

inline constexpr uint8_t kFirstSlot = 1;
inline constexpr uint8_t kLastSlot = 254;

/// The first byte on a connection. Each comes with a memory file.
enum class Errand : uint8_t {
  kRing = 'R',       ///< The file is a ring that the caller writes. Later bytes, either way, are doorbells.
  kRingOrUdp = 'U',  ///< The same, but the callee may refuse it, and the caller will then use UDP.
  kDescribe = 'D',   ///< The callee writes its description in the file, and hangs up.
  kFault = 'F',      ///< The file is a FaultCommand. If that is for the callee, it adds a byte. It hangs up.
};

struct Listener {
  os::Descriptor socket;
  uint8_t slot = 0;
  uid_t user = 0;  ///< Peers know the process as this one's, whichever it becomes.
};

/// Takes the lowest free slot.
Result<Listener> listen_at_free_slot();
/// Never waits. ECONNREFUSED: nobody has the slot. EACCES: another user has it. `own` is the caller's, if it
/// has one.
Result<os::Descriptor> dial_slot(uint8_t slot, const Listener* own = nullptr);
/// EAGAIN: nobody is waiting. EACCES: it was another user's process, and has been turned away.
Result<os::Descriptor> accept_caller(const Listener& listener);

Result<> send_errand(const os::Descriptor& socket, Errand errand, const os::Descriptor& file);
struct ErrandCall {
  Errand errand{};
  /// EMFILE: there is no descriptor for it, and the errand can be received again.
  Result<os::Descriptor> file;
};
/// EAGAIN: it has not come yet.
Result<ErrandCall> receive_errand(const os::Descriptor& socket);

void ring_doorbell(const os::Descriptor& socket);
/// Says that the caller's ring will never be read.
void refuse_ring(const os::Descriptor& socket);
enum class CallState : uint8_t { kOpen, kHungUp, kRefused };
/// Takes the doorbells that have come.
CallState clear_doorbells(const os::Descriptor& socket);

/// The slots of this user's processes.
std::vector<uint8_t> live_slots();
/// What the process's Receiver::describe gives. Waits for at most a second.
Result<std::string> describe_process(uint8_t slot);
/// Whether it was for that device. A process that does not answer within a second obeys when it next runs.
Result<bool> send_fault_command(uint8_t slot, const FaultCommand& command);

}  // namespace verbena::nic::link
