#include "lib/groups/control_connection.hpp"

#include <netinet/tcp.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <thread>

#include "core/base/units.hpp"
#include "lib/verbs/bounds.hpp"
#include "lib/verbs/cm.hpp"
#include "os/clock.hpp"

namespace verbena::lib {
namespace {

using namespace std::chrono_literals;
namespace control = multicast::control;

constexpr Duration kPingAfter = 1s;
constexpr Duration kRetryAfter = 50ms;
constexpr Duration kLingerTime = 1s;

// False if the deadline, or a signal, came first.
bool poll_until(std::span<pollfd> descriptors, Time deadline) {
  const timespec left = os::to_timespec(std::max(deadline - os::now(), Duration::zero()));
  return ppoll(descriptors.data(), descriptors.size(), &left, nullptr) > 0;
}

// Gives an errno, or 0.
int connect_until(int socket, const wire::SocketAddress& to, Time deadline) {
  if (connect(socket, &to.any, to.size()) == 0) return 0;
  if (errno != EINPROGRESS) return errno;
  pollfd writable{socket, POLLOUT, 0};
  while (!poll_until({&writable, 1}, deadline)) {
    if (os::now() >= deadline) return ETIMEDOUT;
  }
  int code = 0;
  socklen_t size = sizeof code;
  return getsockopt(socket, SOL_SOCKET, SO_ERROR, &code, &size) == 0 ? code : errno;
}

}  // namespace

Result<ControlConnection> ControlConnection::connect(const wire::Address& from, const wire::SocketAddress& to,
                                                     Duration patience) {
  ControlConnection made;
  made.name_ = "the switch at " + verbs::format_address(&to.any);
  made.patience_ = patience;
  const std::string action = fmt::format("reach {} from {}", made.name_, wire::to_string(from));
  const wire::SocketAddress source(from, 0);
  const Time deadline = deadline_after(patience);
  for (;; std::this_thread::sleep_for(kRetryAfter)) {
    made.socket_.reset(socket(to.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (!made.socket_ || bind(made.socket_.get(), &source.any, source.size()) != 0)
      return os::system_failure(action);
    const int code = connect_until(made.socket_.get(), to, deadline);
    if (code == 0) break;
    if (code == ECONNREFUSED && os::now() + kRetryAfter < deadline) continue;
    if (code == ECONNREFUSED)
      return refuse(code, "cannot {}: nothing listens there; start `verbena switch`", action);
    errno = code;
    return os::system_failure(action);
  }
  const int on = 1;
  setsockopt(made.socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  made.answer_due_ = deadline_after(patience);
  return made;
}

void ControlConnection::send(const control::Message& message) {
  const std::vector<std::byte> bytes = control::encode(message);
  const Time deadline = deadline_after(patience_);
  for (std::span<const std::byte> rest = bytes; !rest.empty();) {
    const ssize_t sent = ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
      rest = rest.subspan(sent);
    } else if (errno == EAGAIN && os::now() < deadline) {
      pollfd writable{socket_.get(), POLLOUT, 0};
      poll_until({&writable, 1}, deadline);
    } else {
      shutdown(socket_.get(), SHUT_RDWR);
      return;
    }
  }
}

Result<bool> ControlConnection::read_some() {
  std::array<std::byte, 4096> bytes{};
  const ssize_t count = recv(socket_.get(), bytes.data(), bytes.size(), 0);
  if (count < 0 && errno == EAGAIN) return false;
  if (count <= 0) return refuse(ECONNRESET, "{} has gone: the connection to it broke", name_);
  decoder_.append(std::span(bytes).first(count));
  return true;
}

Result<std::optional<control::Message>> ControlConnection::next() {
  for (;;) {
    auto message = decoder_.next();
    if (!message) return refuse(EPROTO, "{}: {}", name_, message.error().message);
    if (*message) {
      welcomed_ |= std::holds_alternative<control::Welcome>(**message);
      heard_at_ = os::now();
      answer_due_ = welcomed_ ? kNever : deadline_after(patience_);
      if (!std::holds_alternative<control::Ping>(**message)) return message;
      continue;
    }
    // The clock is read first, so that a pause of this process is not taken for the switch's silence.
    const bool overdue = os::now() >= answer_due_;
    if (!readable_ && !overdue) return std::nullopt;
    const auto more = read_some();
    if (!more) return failure_of(more);
    readable_ = *more;
    if (*more) continue;
    if (overdue)
      return refuse(ETIMEDOUT, "{} has answered nothing for {}", name_, format_duration(patience_));
    return std::nullopt;
  }
}

// The switch dismisses a client that pings before it is welcomed.
Time ControlConnection::next_ping() const {
  return welcomed_ && answer_due_ == kNever ? heard_at_ + kPingAfter : kNever;
}

bool ControlConnection::sleep(int other, Time deadline) {
  if (os::now() >= next_ping()) {
    send(control::Ping{});
    heard_at_ = os::now();
    answer_due_ = deadline_after(patience_);
  }
  std::array<pollfd, 2> inputs{{{socket_.get(), POLLIN, 0}, {other, POLLIN, 0}}};
  poll_until(inputs, std::min({deadline, next_ping(), answer_due_}));
  readable_ = inputs[0].revents != 0;
  return inputs[1].revents != 0;
}

// Closing with input unread would reset the connection, and could take the last word with it.
void ControlConnection::close(const control::Leave& how) {
  send(how);
  pollfd readable{socket_.get(), POLLIN, 0};
  const Time deadline = deadline_after(kLingerTime);
  while (os::now() < deadline && read_some()) poll_until({&readable, 1}, deadline);
  socket_.reset();
}

}  // namespace verbena::lib
