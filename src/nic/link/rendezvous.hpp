#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "core/base/result.hpp"
#include "os/descriptor.hpp"

// How the processes of one network namespace meet. Each listens on an abstract Unix socket that is named
// after its slot. Binding the name is what makes the slot its own, and the name goes with the process.
namespace verbena::nic::link {

inline constexpr uint8_t kFirstSlot = 1;
inline constexpr uint8_t kLastSlot = 254;

/// The first byte on a connection. Each comes with a memory file.
enum class Errand : uint8_t {
  kRing = 'R',      ///< The file is a ring that the caller writes. Later bytes, either way, are doorbells.
  kDescribe = 'D',  ///< The callee writes its description in the file, and hangs up.
};

struct Listener {
  os::Descriptor socket;
  uint8_t slot = 0;
};

/// Takes the lowest free slot.
Result<Listener> listen_at_free_slot();
/// Never waits. ECONNREFUSED: nobody has the slot. EACCES: another user has it.
Result<os::Descriptor> dial_slot(uint8_t slot);
/// EAGAIN: nobody is waiting. EACCES: it was another user's process, and has been turned away.
Result<os::Descriptor> accept_caller(const os::Descriptor& listener);

Result<> send_errand(const os::Descriptor& socket, Errand errand, const os::Descriptor& file);
/// EAGAIN: it has not come yet. EMFILE: there is no descriptor for its file. In both cases it can be tried
/// again.
Result<std::pair<Errand, os::Descriptor>> receive_errand(const os::Descriptor& socket);

void ring_doorbell(const os::Descriptor& socket);
/// Takes the doorbells that have come. False if the other end has hung up.
bool clear_doorbells(const os::Descriptor& socket);

/// The slots of this user's processes.
std::vector<uint8_t> live_slots();
/// What the process's Receiver::describe gives. Waits for at most a second.
Result<std::string> describe_process(uint8_t slot);

}  // namespace verbena::nic::link
