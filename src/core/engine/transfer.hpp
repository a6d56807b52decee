#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/engine/queue_pair.hpp"

// Moves bytes between packets and registered memory. Each step checks its key, and explains a failure.
namespace verbena::engine {

[[gnu::cold, gnu::noinline]] void explain_access(const Device& device, const MemoryAccess& access);

inline Located locate(const Device& device, const MemoryAccess& access) {
  const Located found = device.keys.locate(access);
  if (!found) explain_access(device, MemoryAccess(access));  // A copy, so that only this branch stores it.
  return found;
}

/// Writes `access.length` bytes. With no bytes on either side, it only checks.
inline bool store(const Device& device, const MemoryAccess& access, const std::byte* from) {
  const auto to = locate(device, access);
  if (!to) return false;
  if (to.bytes == nullptr || from == nullptr || device.host.copy(to.bytes, from, access.length)) return true;
  explain_access(device, MemoryAccess(access));
  return false;
}

/// Whether a message of at least `length` bytes fits, and if not, why the receive will fail.
inline bool fits_receive(const QueuePair& queue_pair, uint64_t length, uint64_t capacity) {
  if (length <= capacity) [[likely]] {
    return true;
  }
  queue_pair.device.blame(queue_pair.number, [&] {
    return fmt::format("a message of at least {} bytes does not fit in a receive of {}", length, capacity);
  });
  return false;
}

/// Writes `length` bytes, `offset` bytes into a scatter list of `domain`.
Status scatter(const QueuePair& queue_pair, Domain domain, std::span<const Segment> segments, uint64_t offset,
               const std::byte* from, uint32_t length);

/// Points the packet at a request's bytes from `offset`: at most `room`, in whole packets of `packet.mtu`
/// unless the message ends. False if a key is wrong.
bool gather(const QueuePair& queue_pair, const Work& work, uint32_t offset, uint32_t room,
            wire::Packet& packet);

/// Makes the packet the burst of a SEND or WRITE that starts at `offset`, all but its address and PSN.
bool build_burst(const QueuePair& queue_pair, wire::Service service, const Work& work, uint32_t offset,
                 uint32_t room, wire::Packet& packet);

/// Makes the packet the request of an atomic operation, all but its address and PSN.
void describe_atomic(const Work& work, wire::Packet& packet);

/// Hands over packets that borrow application memory. Gives how many left: none if the first cannot be read.
size_t send_from_memory(QueuePair& queue_pair, PacketSink& sink, wire::Batch batch);
inline bool send_from_memory(QueuePair& queue_pair, PacketSink& sink, const wire::Packet& packet) {
  return send_from_memory(queue_pair, sink, {&packet, 1}) != 0;
}

/// Checks a request's keys before any of it is sent, and records a failure in its status.
void check_segments(const QueuePair& queue_pair, Work& work);

/// Fails the oldest request, which the responder has refused.
void fail_remotely(QueuePair& queue_pair, Status status, Time now);

/// Completes the oldest request, which sends nothing: a bind, an invalidation, or one that has failed.
[[gnu::noinline]] void finish_locally(QueuePair& queue_pair, Time now);

}  // namespace verbena::engine
