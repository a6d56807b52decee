#pragma once

#include <sys/types.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "core/wire/packet.hpp"
#include "nic/link/receiver.hpp"

// A WRITE that its sender places itself, for a program that watches its memory and calls nothing.
//
// The reader of a ring grants one WRITE: of one queue pair, at the PSN that it expects, inside one region.
// The writer copies the bytes with process_vm_writev, and sends the packet without them, which the reader's
// engine checks and acknowledges as usual. loan.hpp builds on this for long WRITEs.
namespace verbena::nic::link::shm {

/// Compares positions in a ring, which wrap.
constexpr bool has_reached(uint32_t position, uint32_t mark) {
  return static_cast<int32_t>(position - mark) >= 0;
}

struct Grant {
  wire::Qpn source_qp{};
  wire::Qpn destination_qp{};
  wire::Key key{};
  /// How many records the reader had read. A request beyond that would be overtaken.
  uint32_t position = 0;
  /// The program's own post read the last WRITE, so it will likely read the next without a doorbell.
  uint32_t answers = 0;
  Writable region;

  /// Whether the whole message of this burst is one that it speaks of.
  bool covers(const wire::Packet& write) const {
    return write.source_qp == source_qp && write.destination_qp == destination_qp &&
           write.remote_key == key && region.contains(write.remote_address, write.dma_length);
  }
};

/// In shared memory: one process's leave for the other to copy to or from its memory.
///
///            offer             claim              finish
///   kNone ----------> kOffered -----> kPlacing ----------> kNone, kDone, or kOffered for another use
///     ^------------------'  revoke
struct GrantSlot {
  enum State : uint32_t { kNone, kOffered, kPlacing, kDone };

  std::atomic<uint32_t> state;
  Grant grant;
  /// The kernel reads these as the call begins, so emptying them disarms a writer that was stopped before it.
  std::array<iovec, 2> targets;
  std::atomic<uint32_t> cancelled;
};

/// False if the last grant is still in use.
bool offer(GrantSlot& slot, const Grant& grant);
/// On return, the process `copier` will copy nothing under this slot's grant.
void revoke(GrantSlot& slot, pid_t copier);
/// The same, but a copy that has begun gets a moment to finish. True if it was left as kDone.
bool withdraw(GrantSlot& slot, pid_t copier);

/// Holds the grant, if there is one. A writer does so until the packet's record has been published.
class Placement {
 public:
  explicit Placement(GrantSlot& slot);
  Placement(const Placement&) = delete;
  Placement& operator=(const Placement&) = delete;
  ~Placement();

  /// `requests_end` is the ring's position after the writer's last request.
  bool allows(const wire::Packet& write, uint32_t requests_end) const;
  /// False, with errno set, if the bytes must go through the ring after all.
  bool place(const wire::Packet& write, pid_t reader) {
    return push({write.payload, write.length}, grant_.region.location_of(write.remote_address),
                std::min<size_t>(write.length, sizeof(uint64_t)), reader);
  }
  /// The `last` bytes land last.
  bool push(std::span<const std::byte> bytes, uint64_t target, size_t last, pid_t reader);
  /// Names the other process's bytes for a copy. False if the grant has been revoked.
  bool aim(uint64_t address, size_t first_part, size_t second_part);
  /// Copies what has been aimed at.
  bool pull(std::span<std::byte> target, pid_t lender);

  /// Null if there was none.
  const Grant* grant() const { return held_ ? &grant_ : nullptr; }
  void leave_as(GrantSlot::State state) { final_state_ = state; }

 private:
  GrantSlot& slot_;
  Grant grant_;
  bool held_ = false;
  GrantSlot::State final_state_ = GrantSlot::kNone;
};

}  // namespace verbena::nic::link::shm
