#include "tools/switch/control_server.hpp"

#include <netinet/tcp.h>

#include <array>
#include <cstring>

#include "core/wire/socket_address.hpp"
#include "os/clock.hpp"

namespace verbena::tools {
namespace {

constexpr Duration kRestWithoutDescriptors = std::chrono::milliseconds(100);
constexpr int kKeepAliveSeconds = 1;
constexpr int kDeadHostMilliseconds = 10'000;

void set_socket_option(const os::Descriptor& socket, int level, int name, int value) {
  setsockopt(socket.get(), level, name, &value, sizeof value);
}

// A host that loses its power or its link closes nothing.
void watch_for_dead_host(const os::Descriptor& socket) {
  set_socket_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_socket_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, kKeepAliveSeconds);
  set_socket_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, kKeepAliveSeconds);
  set_socket_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, kDeadHostMilliseconds);
}

}  // namespace

Result<ControlListener> ControlListener::open(const nic::link::Gid& gid, uint16_t port) {
  const wire::SocketAddress name(gid.address, port, gid.interface_index);
  os::Descriptor socket(::socket(name.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (socket) set_socket_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  if (socket && bind(socket.get(), &name.any, name.size()) == 0 && listen(socket.get(), SOMAXCONN) == 0) {
    return ControlListener{std::move(socket), gid.address, port};
  }
  const int cause = errno;
  const std::string place = fmt::format("TCP port {} of {}", port, wire::to_string(gid.address));
  if (cause == EADDRINUSE)
    return fail("{} is in use, perhaps by another switch; --port takes another", place);
  return fail("cannot listen on {}: {}; --port takes another", place, std::strerror(cause));
}

Result<> ControlServer::start(ControlListener listener) {
  auto poller = os::Poller::open();
  if (!poller) return failure_of(poller);
  poller_ = std::move(*poller);
  address_ = listener.address;
  listener_ = std::move(listener.socket);
  return poller_.add(listener_, *this);
}

void ControlServer::handle_input() {
  wire::SocketAddress peer;
  socklen_t size = sizeof peer;
  os::Descriptor socket(accept4(listener_.get(), &peer.any, &size, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!socket) {
    if (errno == EAGAIN || errno == ECONNABORTED) return;
    // The listener stays readable, and would keep the switch spinning.
    poller_.remove(listener_);
    listen_again_at_ = os::now() + kRestWithoutDescriptors;
    return;
  }
  set_socket_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  watch_for_dead_host(socket);
  const multicast::ClientId id{++accepted_};
  Line& line = lines_.try_emplace(id, device_, id, std::move(socket)).first->second;
  if (!poller_.add(line.socket, line)) return disconnect(id);
  device_.handle_connect(id, {address_, peer.address()}, os::now());
}

void ControlServer::Line::handle_input() {
  std::array<std::byte, 4096> bytes{};
  const ssize_t count = recv(socket.get(), bytes.data(), bytes.size(), 0);
  if (count > 0) return device.handle_control(id, std::span(bytes).first(count), os::now());
  if (count == 0 || errno != EAGAIN) device.handle_disconnect(id);
}

void ControlServer::send(multicast::ClientId client, std::span<const std::byte> bytes) {
  const int socket = lines_.at(client).socket.get();
  // The Switch must not be called back from here. It hears of this as the end of the client's input.
  if (::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL) != std::ssize(bytes))
    shutdown(socket, SHUT_RDWR);
}

void ControlServer::tidy(Time now) {
  for (const multicast::ClientId id : std::exchange(finished_, {})) {
    poller_.remove(lines_.at(id).socket);
    lines_.erase(id);
  }
  if (now >= listen_again_at_) {
    listen_again_at_ = poller_.add(listener_, *this) ? kNever : now + kRestWithoutDescriptors;
  }
}

}  // namespace verbena::tools
