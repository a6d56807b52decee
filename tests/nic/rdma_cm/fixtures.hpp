#pragma once

#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <netdb.h>
#include <poll.h>
#include <rdma/rdma_cma.h>

#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>

// Thin owners over librdmacm. They throw where a step that is not under test fails.
namespace verbena::rdmacm_test {

inline void must(int status, const char* call) {
  if (status != 0) throw std::runtime_error(std::string(call) + ": " + std::strerror(errno));
}

/// The errno of a failed call, or 0.
inline int error_of(int status) { return status == 0 ? 0 : errno; }

class Address {
 public:
  Address(const char* host, uint16_t port) {
    const addrinfo hints{.ai_flags = AI_NUMERICHOST};
    addrinfo* found = nullptr;
    must(getaddrinfo(host, std::to_string(port).c_str(), &hints, &found), "getaddrinfo");
    std::memcpy(&storage_, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
  }
  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage_); }

 private:
  sockaddr_storage storage_{};
};

/// An acknowledged event, with its private data copied out.
struct Event : rdma_cm_event {
  std::string data;
};

class Channel {
 public:
  Channel() { must(channel_ == nullptr, "rdma_create_event_channel"); }
  rdma_event_channel* get() const { return channel_.get(); }

  bool is_readable(int milliseconds = 0) const {
    pollfd watched{.fd = channel_->fd, .events = POLLIN};
    return poll(&watched, 1, milliseconds) == 1;
  }
  Event expect(rdma_cm_event_type type) const {
    if (!is_readable(20'000)) throw std::runtime_error(std::string("no ") + rdma_event_str(type));
    rdma_cm_event* fetched = nullptr;
    must(rdma_get_cm_event(get(), &fetched), "rdma_get_cm_event");
    Event event{*fetched};
    const rdma_conn_param& parameters = fetched->param.conn;
    if (parameters.private_data_len > 0) {
      event.data.assign(static_cast<const char*>(parameters.private_data), parameters.private_data_len);
    }
    rdma_ack_cm_event(fetched);
    if (event.event == type) return event;
    throw std::runtime_error(std::string(rdma_event_str(event.event)) + " with status " +
                             std::to_string(event.status) + " in place of " + rdma_event_str(type));
  }

 private:
  std::unique_ptr<rdma_event_channel, void (*)(rdma_event_channel*)> channel_{rdma_create_event_channel(),
                                                                              rdma_destroy_event_channel};
};

struct DestroyId {
  void operator()(rdma_cm_id* id) const {
    if (id->qp != nullptr) rdma_destroy_qp(id);
    EXPECT_EQ(rdma_destroy_id(id), 0);
  }
};
using Id = std::unique_ptr<rdma_cm_id, DestroyId>;

inline Id make_id(const Channel& channel, rdma_port_space space = RDMA_PS_TCP) {
  rdma_cm_id* id = nullptr;
  must(rdma_create_id(channel.get(), &id, nullptr, space), "rdma_create_id");
  return Id(id);
}

inline uint16_t port_of(const Id& id) { return ntohs(rdma_get_src_port(id.get())); }

inline int bind_to(const Id& id, const char* host, uint16_t port = 0) {
  return error_of(rdma_bind_addr(id.get(), Address(host, port).get()));
}

template <typename T>
int set_option(const Id& id, int name, T value) {
  return error_of(rdma_set_option(id.get(), RDMA_OPTION_ID, name, &value, sizeof value));
}

inline Id listen_at(const Channel& channel, const char* host, rdma_port_space space = RDMA_PS_TCP,
                    int backlog = 0) {
  Id id = make_id(channel, space);
  must(bind_to(id, host), "rdma_bind_addr");
  must(rdma_listen(id.get(), backlog), "rdma_listen");
  return id;
}

inline void add_queue_pair(const Id& id) {
  ibv_qp_init_attr attributes{.cap = {4, 4, 1, 1, 64}, .qp_type = id->qp_type, .sq_sig_all = 1};
  must(rdma_create_qp(id.get(), nullptr, &attributes), "rdma_create_qp");
}

/// An id that is ready to connect.
inline Id route_to(const Channel& channel, const char* host, uint16_t port,
                   rdma_port_space space = RDMA_PS_TCP) {
  Id id = make_id(channel, space);
  must(rdma_resolve_addr(id.get(), nullptr, Address(host, port).get(), 1000), "rdma_resolve_addr");
  channel.expect(RDMA_CM_EVENT_ADDR_RESOLVED);
  must(rdma_resolve_route(id.get(), 1000), "rdma_resolve_route");
  channel.expect(RDMA_CM_EVENT_ROUTE_RESOLVED);
  add_queue_pair(id);
  return id;
}

inline Id connect_to(const Channel& channel, const char* host, uint16_t port,
                     rdma_port_space space = RDMA_PS_TCP) {
  Id id = route_to(channel, host, port, space);
  must(rdma_connect(id.get(), nullptr), "rdma_connect");
  return id;
}

inline Id accept_next(const Channel& channel) {
  Id id(channel.expect(RDMA_CM_EVENT_CONNECT_REQUEST).id);
  add_queue_pair(id);
  must(rdma_accept(id.get(), nullptr), "rdma_accept");
  return id;
}

inline rdma_conn_param carrying(const std::string& data) {
  return {.private_data = data.data(), .private_data_len = static_cast<uint8_t>(data.size())};
}

inline ibv_qp_attr attributes_of(const Id& id) {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr creation{};
  must(ibv_query_qp(id->qp, &attributes, IBV_QP_STATE, &creation), "ibv_query_qp");
  return attributes;
}

}  // namespace verbena::rdmacm_test
