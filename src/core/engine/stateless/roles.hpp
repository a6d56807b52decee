#pragma once

#include <cstdint>
#include <memory>

#include "core/engine/queue_pair.hpp"

// Decides which end of an RC connection, if either, keeps no state.
namespace verbena::engine::stateless {

/// Whether this NIC wants its next connection to be stateless.
bool wants_stateless(const Device& device);

/// Whether a queue pair that wants to be the stateless server becomes it. If both ends do, the one with the
/// lower address and number does.
bool becomes_server(const QueuePair& queue_pair, uint32_t peer_features);

/// The transport for an RC queue pair that reaches RTR.
std::unique_ptr<Transport> make_reliable_transport(QueuePair& queue_pair);

/// Give a packet to the queue pair's transport, after replacing that if the packet settles the roles.
void deliver_hello(QueuePair& queue_pair, const wire::Hello& hello, Time now);
void deliver(QueuePair& queue_pair, const wire::Packet& packet, Time now);

}  // namespace verbena::engine::stateless
