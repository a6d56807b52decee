#include "lib/verbs/cm.hpp"

#include <fcntl.h>
#include <netdb.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstring>

namespace verbena::lib::verbs {
namespace {

constexpr int kBacklog = 1024;
/// From 268 ms to 17 s a try. A NIC without selective recovery waits that long for a lost tail.
constexpr uint8_t kShortestAckTimeout = 16;
constexpr uint8_t kLongestAckTimeout = 22;
constexpr uint8_t kRnrTimer = 7;
constexpr uint8_t kEveryRetry = 7;
constexpr int kReadDepth = 16;

int whole_milliseconds(Duration time) {
  return static_cast<int>(std::clamp<int64_t>(time / std::chrono::milliseconds(1), 0, INT_MAX - 1)) + 1;
}

/// The shortest whose tries together outlast `patience`.
uint8_t ack_timeout_for(Duration patience) {
  if (patience == Duration::zero()) return kLongestAckTimeout;
  uint8_t exponent = kShortestAckTimeout;
  while (exponent < kLongestAckTimeout && (kEveryRetry + 1) * Duration(int64_t{4096} << exponent) < patience)
    ++exponent;
  return exponent;
}

}  // namespace

void destroy_identifier(rdma_cm_id* identifier) {
  if (identifier->qp != nullptr) rdma_destroy_qp(identifier);
  rdma_destroy_id(identifier);
}

Result<EventChannel> create_event_channel() {
  EventChannel events(rdma_create_event_channel());
  if (!events && (errno == ENODEV || errno == ENOENT || errno == ENOSYS)) return no_device();
  if (!events || fcntl(events->fd, F_SETFL, O_NONBLOCK) != 0) return cannot("open rdma_cm");
  return events;
}

Result<Identifier> create_identifier(rdma_event_channel* events, void* context) {
  rdma_cm_id* identifier = nullptr;
  if (rdma_create_id(events, &identifier, context, RDMA_PS_TCP) != 0) return cannot("create an rdma_cm id");
  return Identifier(identifier);
}

std::optional<CmEvent> next_event(rdma_event_channel* events, Duration timeout) {
  const auto start = std::chrono::steady_clock::now();
  rdma_cm_event* event = nullptr;
  while (rdma_get_cm_event(events, &event) != 0) {
    const Duration left = timeout - (std::chrono::steady_clock::now() - start);
    if (left <= Duration::zero()) return std::nullopt;
    pollfd readable{events->fd, POLLIN, 0};
    poll(&readable, 1, whole_milliseconds(left));
  }
  CmEvent copy{event->event, event->status, event->id, event->param.conn.initiator_depth};
  if (const auto* data = static_cast<const std::byte*>(event->param.conn.private_data)) {
    copy.private_data.assign(data, data + event->param.conn.private_data_len);
  }
  rdma_ack_cm_event(event);
  return copy;
}

Result<CmEvent> expect_event(rdma_event_channel* events, rdma_cm_event_type type, Duration timeout) {
  auto event = next_event(events, timeout);
  if (!event) return refuse(ETIMEDOUT, "no answer in time");
  if (event->type != type) return Failure(explain(*event));
  return std::move(*event);
}

Error explain(const CmEvent& event) {
  switch (event.type) {
    case RDMA_CM_EVENT_ADDR_ERROR:
    case RDMA_CM_EVENT_ROUTE_ERROR: return {"no RDMA device reaches that address", EHOSTUNREACH};
    case RDMA_CM_EVENT_UNREACHABLE: return {"the host does not answer", EHOSTUNREACH};
    case RDMA_CM_EVENT_REJECTED: return {"refused: nothing of this kind listens there", ECONNREFUSED};
    case RDMA_CM_EVENT_DISCONNECTED: return {"the peer disconnected", ECONNRESET};
    case RDMA_CM_EVENT_DEVICE_REMOVAL: return {"the device was removed", ENODEV};
    default: return {fmt::format("{}, status {}", rdma_event_str(event.type), event.status), ECONNABORTED};
  }
}

Result<sockaddr_storage> resolve_host(const std::string& host, uint16_t port) {
  const addrinfo hints{.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  const int code =
      getaddrinfo(host.empty() ? nullptr : host.c_str(), std::to_string(port).c_str(), &hints, &first);
  if (code != 0) return refuse(EHOSTUNREACH, "cannot resolve '{}': {}", host, gai_strerror(code));
  const Owned<addrinfo, freeaddrinfo> list(first);
  const addrinfo* chosen = first;
  while (chosen != nullptr && chosen->ai_family != AF_INET) chosen = chosen->ai_next;
  if (chosen == nullptr) chosen = first;
  sockaddr_storage address{};
  std::memcpy(&address, chosen->ai_addr, chosen->ai_addrlen);
  return address;
}

std::string format_address(const sockaddr* address) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(address, sizeof(sockaddr_storage), host.data(), host.size(), port.data(), port.size(),
              NI_NUMERICHOST | NI_NUMERICSERV);
  if (address->sa_family == AF_INET6) return fmt::format("[{}]:{}", host.data(), port.data());
  return fmt::format("{}:{}", host.data(), port.data());
}

Result<Identifier> listen(rdma_event_channel* events, const std::string& host, uint16_t port) {
  auto address = resolve_host(host, port);
  if (!address) return failure_of(address);
  auto identifier = create_identifier(events);
  if (!identifier) return identifier;
  auto* local = reinterpret_cast<sockaddr*>(&*address);
  const std::string action = "listen at " + format_address(local);
  if (rdma_bind_addr(identifier->get(), local) != 0 || rdma_listen(identifier->get(), kBacklog) != 0) {
    return cannot(action);
  }
  return identifier;
}

uint16_t local_port(rdma_cm_id* identifier) { return ntohs(rdma_get_src_port(identifier)); }

Result<> start_resolving_address(rdma_cm_id* identifier, sockaddr_storage address, Duration timeout) {
  auto* target = reinterpret_cast<sockaddr*>(&address);
  if (rdma_resolve_addr(identifier, nullptr, target, whole_milliseconds(timeout)) == 0) return {};
  return cannot("find an RDMA device that reaches it");
}

Result<> start_resolving_route(rdma_cm_id* identifier, Duration timeout) {
  if (rdma_resolve_route(identifier, whole_milliseconds(timeout)) == 0) return {};
  return cannot("find a route");
}

Result<Identifier> find_route(rdma_event_channel* events, const std::string& host, uint16_t port,
                              Duration timeout) {
  auto address = resolve_host(host, port);
  if (!address) return failure_of(address);
  auto identifier = create_identifier(events);
  if (!identifier) return identifier;
  return start_resolving_address(identifier->get(), *address, timeout)
      .and_then([&] { return expect_event(events, RDMA_CM_EVENT_ADDR_RESOLVED, timeout); })
      .and_then([&](const CmEvent&) { return start_resolving_route(identifier->get(), timeout); })
      .and_then([&] { return expect_event(events, RDMA_CM_EVENT_ROUTE_RESOLVED, timeout); })
      .map([&](const CmEvent&) { return std::move(*identifier); });
}

Result<uint32_t> create_queue_pair(rdma_cm_id* identifier, ibv_pd* domain, ibv_cq* completions,
                                   ibv_srq* receives, uint32_t send_capacity, Duration patience) {
  // Old kernels lack the option, and then keep their longer time-out.
  uint8_t timeout = ack_timeout_for(patience);
  rdma_set_option(identifier, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, sizeof timeout);
  // No verb tells how much a device takes inline.
  for (const uint32_t inline_bytes : {128, 32, 0}) {
    ibv_qp_init_attr attributes{
        .send_cq = completions,
        .recv_cq = completions,
        .srq = receives,
        .cap = {.max_send_wr = send_capacity, .max_send_sge = 2, .max_inline_data = inline_bytes},
        .qp_type = IBV_QPT_RC};
    if (rdma_create_qp(identifier, domain, &attributes) == 0) return inline_bytes;
  }
  return cannot("create a queue pair");
}

rdma_conn_param connection_parameters(rdma_cm_id* identifier, std::span<const std::byte> private_data) {
  ibv_device_attr device{};
  ibv_query_device(identifier->verbs, &device);
  return {.private_data = private_data.data(),
          .private_data_len = static_cast<uint8_t>(private_data.size()),
          .responder_resources = static_cast<uint8_t>(std::min(kReadDepth, device.max_qp_rd_atom)),
          .initiator_depth = static_cast<uint8_t>(std::min(kReadDepth, device.max_qp_init_rd_atom)),
          .retry_count = kEveryRetry,
          .rnr_retry_count = kEveryRetry};
}

void shorten_rnr_wait(rdma_cm_id* identifier) {
  // A device that refuses is only slower.
  ibv_qp_attr attributes{.qp_state = IBV_QPS_RTS, .min_rnr_timer = kRnrTimer};
  ibv_modify_qp(identifier->qp, &attributes, IBV_QP_STATE | IBV_QP_MIN_RNR_TIMER);
}

}  // namespace verbena::lib::verbs
