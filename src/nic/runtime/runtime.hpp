#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/base/result.hpp"
#include "core/engine/nic.hpp"
#include "nic/link/addresses.hpp"
#include "nic/runtime/biased_lock.hpp"
#include "nic/runtime/hooks.hpp"
#include "nic/runtime/options.hpp"
#include "os/guarded.hpp"

namespace verbena::nic::runtime {

class Driver;
class Progress;

using link::Gid;

/// The fewest queue pairs that a process can have at once.
inline constexpr uint32_t kMaxQueuePairs = 0xc000;

/// One live NIC of this process: the engine, its links, and a thread that drives them while nobody else does.
///
/// One lock guards all the runtimes of a process, so write `std::lock_guard guard(runtime)` first. Only the
/// static functions and those marked "no lock" may be called without it. A runtime is never destroyed, but it
/// has its links and its thread only while there is a Handle on it.
class Runtime {
 public:
  struct Closer {
    void operator()(Runtime* runtime) const;
  };
  /// Keeps the device open. Get it and drop it without the lock.
  using Handle = std::unique_ptr<Runtime, Closer>;

  /// The devices that the options in the environment give. Bad options count as none; open() reports them.
  static std::vector<Device> devices();
  /// Of the device at this index of devices(). A failure is also printed, once.
  static Result<Handle> open(size_t device);
  /// Null until this process has tried to open some device.
  static Runtime* current(size_t device = 0);
  /// The process is about to end or exec without exit handlers: sends what waits. Safe after vfork.
  static void flush_before_leaving();

  size_t device() const { return device_; }  ///< No lock.

  void lock() { lock_.lock(); }
  bool try_lock() { return lock_.try_lock(); }
  void unlock() { lock_.unlock(); }
  /// From anywhere, even an allocator: runs `work` with the lock held. Does nothing inside a call of this
  /// library, or if the lock stays taken, as when its holder waits for that allocator.
  template <typename Work>
  static void between_steps(Work work) {
    Runtime* runtime = current();
    if (runtime == nullptr || !runtime->lock_from_outside()) return;
    const std::lock_guard guard(*runtime, std::adopt_lock);
    work();
  }

  engine::Nic& nic() { return *nic_; }
  /// Reads the clock. Pass only this to the Nic, so that its time never runs backwards.
  Time now();
  const Options& options() const;  ///< No lock.

  /// This is a forked child's copy of its parent's runtime. Its objects can be destroyed, but it has no
  /// links and raises no events. open() gives the child a runtime of its own. No lock.
  bool inherited() const { return inherited_; }
  bool is_open() const;
  /// Since the device last opened.
  std::vector<CounterValue> counters() const;

  // Driving. Each may call the hooks.

  /// The times for Nic::post_send and Nic::post_receive. They read the clock only if the post can be seen
  /// now.
  Time time_of_send();
  Time time_of_receive();
  /// Once after each call of the program that posts sends, with the time given to Nic::post_send.
  /// Posting a receive needs nothing, unless the queue pair is stateless: then call drive().
  void drive_after_post(Time now);
  /// When the program polls `queue` and it is empty. Handles a bounded batch. A caller that has long found
  /// nothing may give up the lock and the core for a moment.
  void drive_from_poll(const engine::CompletionQueue& queue);
  /// The program armed a completion queue, so it may stop polling.
  void note_arming();
  /// The program asks a channel for an event, and `events`, the count of those that wait there, is 0. If the
  /// call may block, this first looks for one for a moment.
  void await_event(const std::atomic<size_t>& events, bool may_block);
  /// The program is about to block on something else.
  void prepare_to_sleep();
  /// Handles what has arrived and sends what waits. Call it before and after anything else that changes
  /// queue pairs or keys (modify, destroy, deregister), and after send_mad() outside a hook.
  [[gnu::noinline]] void drive();

  void set_event_handler(EventHandler& handler);
  void add_agent(Agent& agent);
  /// Asks for one Agent::handle_timer, in place of any that the agent asked for before. kNever cancels.
  void wake_at(Agent& agent, Time deadline);

  // The port.

  /// GID 0 is --address, alone; or else 127.0.0.1, followed by this host's other addresses. No lock.
  std::span<const Gid> gids() const;
  /// 256 to 4096, following the interface of GID 0. No lock.
  uint32_t port_mtu() const;
  /// The GID to send from. The error (ENETUNREACH) says why this device cannot reach `destination`. No lock.
  Result<wire::Address> source_for(const wire::Address& destination) const;
  /// Whether the path's next hop is known, as it is within this host. If not, ask again later. The error says
  /// that there is no route. No lock.
  Result<bool> reaches(const wire::Path& path) const;
  /// Whether a device of one of this user's processes answers at the address.
  bool has_device_at(const wire::Address& address);
  /// Whether this port is down, or its path to the address has been cut.
  bool is_cut_from(const wire::Address& address);
  /// While the port is down, every packet in or out is lost. True if this changed its state.
  bool set_outage(Outage outage, bool lasts);
  bool is_port_up() const;  ///< No lock.
  /// Has the links deliver a group's datagrams. Joins are counted. Nic::attach_multicast is the caller's job.
  Result<> join_multicast(const wire::Address& group);
  void leave_multicast(const wire::Address& group);

  // Connection management.

  /// Tells this process from the others at its address. It is the top byte of each queue-pair number, and
  /// must be that of each local communication id and SIDR request id. Never 0. No lock.
  uint8_t slot() const;
  /// A REQ or SIDR_REQ goes to the process that has claimed its service id. If none has, some process's
  /// agent gets it, and should reject it. Anything else goes to the slot in the receiver's id; for slot 0,
  /// to every process at the address.
  void send_mad(const wire::Path& path, const wire::Mad& mad);
  /// EADDRINUSE if a process of this user at this address has it, this one included. A claim ends with its
  /// process.
  Result<> claim_service(uint64_t service_id);
  void release_service(uint64_t service_id);
  /// Differs for each process that has had the slot. Nothing if no process of this user has it at `address`.
  std::optional<uint64_t> incarnation(const wire::Address& address, uint8_t slot);

  // Messages for the user. No lock.

  bool explaining() const { return options().nic.explain; }
  /// Prints "verbena: <line>" on standard error, in one write.
  static void report(std::string_view line);

 private:
  friend struct Lifetime;
  Runtime(BiasedLock& lock, size_t device, Driver& driver);
  bool lock_from_outside();

  BiasedLock& lock_;
  engine::Nic* nic_;
  Driver* driver_;
  Progress* progress_ = nullptr;  ///< A simulated host has none.
  size_t device_;
  uint32_t handles_ = 0;
  bool inherited_ = false;
};

using os::guarded_copy;

}  // namespace verbena::nic::runtime
