#pragma once

#include <bitset>
#include <optional>

#include "nic/rdma_cm/event_queue.hpp"
#include "nic/rdma_cm/socket_address.hpp"
#include "nic/runtime/runtime.hpp"
#include "nic/verbs/verbs.hpp"

namespace verbena::nic::rdma_cm {

/// The Q_Key of every rdma_cm datagram queue pair (RDMA_UDP_QKEY).
inline constexpr uint32_t kDatagramQueueKey = 0x01234567;
/// What Linux gives a RoCE connection: 537 ms.
inline constexpr uint8_t kDefaultAckTimeout = 17;
inline constexpr uint8_t kMostRetries = 7;

enum class Stage : uint8_t {
  kIdle,
  kBound,
  kListening,
  kResolvingAddress,
  kAddressResolved,
  kRouteResolved,
  kConnecting,  ///< From here on the cm::Connection has the state.
};

struct IdentifierOptions {
  uint8_t type_of_service = 0;
  bool reuse_address = false;
  bool one_family = false;  ///< An IPv6 wildcard does not take IPv4.
  std::optional<uint8_t> ack_timeout;
};

/// What the kernel keeps for an rdma_cm_id.
struct Identifier {
  uint32_t handle = 0;
  uint64_t uid = 0;  ///< librdmacm's pointer. An incoming connection has none until it is accepted.
  EventQueue* queue = nullptr;  ///< Null until the program has fetched an incoming connection's event.
  uint16_t port_space = 0;
  ibv_qp_type queue_pair_type = IBV_QPT_RC;
  Stage stage = Stage::kIdle;
  IdentifierOptions options;

  SocketAddress source;
  SocketAddress destination;
  runtime::Runtime* device = nullptr;  ///< Null until an address ties the id to one.
  wire::Address source_gid;
  wire::Address destination_gid;
  bool holds_port = false;  ///< It is in the PortTable.
  /// The devices at which it keeps other processes off the port, and draws its requests here.
  std::bitset<runtime::kMaxDevices> claims;

  uint32_t backlog = 0;  ///< How many more requests may wait for the program to fetch them.
  uint32_t events_reported = 0;
  cm::CommunicationId connection{};

  bool is_datagram() const { return queue_pair_type == IBV_QPT_UD; }
  uint64_t service_id() const { return cm::service_id(port_space, source.port); }
  wire::Path path() const {
    return {.source = source_gid, .destination = destination_gid, .traffic_class = options.type_of_service};
  }

  void post(EventCode code, int status = 0, const EventParameters& parameters = {}) const {
    // librdmacm cannot take an event for a connection that it has not accepted. The accept will fail instead.
    if (uid == 0) return;
    queue->push({.owner = handle,
                 .response = {.uid = uid,
                              .id = handle,
                              .event = static_cast<uint32_t>(code),
                              .status = static_cast<uint32_t>(status),
                              .param = parameters}});
  }
  /// Takes its waiting events out of its queue.
  std::vector<QueuedEvent> take_events() const {
    if (queue == nullptr) return {};
    return queue->extract([this](const QueuedEvent& event) { return event.owner == handle; });
  }
};

}  // namespace verbena::nic::rdma_cm
