#include "nic/link/rendezvous.hpp"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cstring>

#include "os/clock.hpp"

// What may run with the NIC's lock held makes raw system calls, which are not cancellation points.
#include "nic/link/slot_name.hpp"

namespace verbena::nic::link {
namespace {

constexpr int kAnswerTimeoutMs = 1000;
constexpr char kDoorbell = '!';
constexpr char kRefusal = 'X';

/// One byte and one descriptor.
struct ErrandMessage {
  ErrandMessage() = default;
  ErrandMessage(const ErrandMessage&) = delete;
  ErrandMessage& operator=(const ErrandMessage&) = delete;

  Errand errand{};
  iovec part{&errand, sizeof errand};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &part,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = CMSG_LEN(sizeof(int))};
};

Result<os::Descriptor> make_unix_socket() {
  return os::adopt(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "make a Unix socket");
}

ucred peer_credentials(const os::Descriptor& socket) {
  ucred peer{.uid = static_cast<uid_t>(-1)};
  socklen_t size = sizeof peer;
  getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

Failure other_user(const ucred& peer) {
  return refuse(EACCES, "the process belongs to user {}, and shared memory joins only one user's", peer.uid);
}

void send_byte(const os::Descriptor& socket, char byte) {
  syscall(SYS_sendto, socket.get(), &byte, 1L, MSG_NOSIGNAL, nullptr, 0);
}

/// Hands the process a file with `question` in it, and gives what the process has added when it hangs up.
Result<std::string> ask(uint8_t slot, Errand errand, std::string_view question) {
  const auto socket = dial_slot(slot);
  if (!socket) return failure_of(socket);
  const auto file = os::adopt(memfd_create("verbena-errand", MFD_CLOEXEC), "make a memory file");
  if (!file) return failure_of(file);
  if (!os::write_all(file->get(), question)) return os::system_failure("write a memory file");
  if (auto sent = send_errand(*socket, errand, *file); !sent) return failure_of(sent);
  pollfd hang_up{.fd = socket->get(), .events = POLLIN};
  if (poll(&hang_up, 1, kAnswerTimeoutMs) != 1) {
    return refuse(ETIMEDOUT, "the process does not answer; it may be stopped");
  }
  lseek(file->get(), static_cast<off_t>(question.size()), SEEK_SET);
  return os::read_all(file->get());
}

}  // namespace

Result<Listener> listen_at_free_slot() {
  auto socket = make_unix_socket();
  if (!socket) return failure_of(socket);
  for (uint8_t slot = kFirstSlot; slot <= kLastSlot; ++slot) {
    SlotName name(slot);
    if (bind(socket->get(), name.address(), name.size()) == 0 && listen(socket->get(), SOMAXCONN) == 0) {
      return Listener{std::move(*socket), slot, geteuid()};
    }
    if (errno != EADDRINUSE) return os::system_failure("listen on an abstract Unix socket");
  }
  return refuse(EBUSY, "{} processes already use the device in this network namespace", kLastSlot);
}

// Abstract names have no permissions, so both ends ask the kernel who the other is. It names a listener's
// user as of listen(), and a caller's as of connect(). A caller whose user has changed since it took its slot
// says which slot that is, and the callee checks that the same process listens there.
Result<os::Descriptor> dial_slot(uint8_t slot, const Listener* own) {
  auto socket = make_unix_socket();
  if (!socket) return socket;
  const uid_t user = own != nullptr ? own->user : geteuid();
  if (user != geteuid()) {
    SlotName from(own->slot, fmt::format("/{}", os::now().time_since_epoch().count()));
    if (bind(socket->get(), from.address(), from.size()) != 0)
      return os::system_failure("name a Unix socket");
  }
  SlotName name(slot);
  if (syscall(SYS_connect, socket->get(), name.address(), name.size()) != 0) {
    return os::system_failure("reach the process");
  }
  const ucred peer = peer_credentials(*socket);
  return peer.uid == user ? std::move(socket) : other_user(peer);
}

Result<os::Descriptor> accept_caller(const Listener& listener) {
  SlotName from;
  const long accepted =
      syscall(SYS_accept4, listener.socket.get(), from.address(), &from.size(), SOCK_NONBLOCK | SOCK_CLOEXEC);
  auto socket = os::adopt(static_cast<int>(accepted), "accept a peer");
  if (!socket) return socket;
  const ucred peer = peer_credentials(*socket);
  if (peer.uid == listener.user) return socket;
  if (from.slot() != 0 && peer.pid != 0) {
    // This call goes out unnamed, so that two such processes do not check each other for ever.
    const auto check = make_unix_socket();
    SlotName name(from.slot());
    if (check && syscall(SYS_connect, check->get(), name.address(), name.size()) == 0) {
      const ucred owner = peer_credentials(*check);
      if (owner.uid == listener.user && owner.pid == peer.pid) return socket;
    }
  }
  refuse_ring(*socket);
  return other_user(peer);
}

Result<> send_errand(const os::Descriptor& socket, Errand errand, const os::Descriptor& file) {
  ErrandMessage message;
  message.errand = errand;
  cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  *rights = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  const int number = file.get();
  std::memcpy(CMSG_DATA(rights), &number, sizeof number);
  if (syscall(SYS_sendmsg, socket.get(), &message.header, MSG_NOSIGNAL) == 1) return {};
  return os::system_failure("pass a memory file to the process");
}

Result<ErrandCall> receive_errand(const os::Descriptor& socket) {
  // Peeking first keeps the file from being lost when there is no descriptor for it.
  ErrandMessage message;
  const ssize_t got = syscall(SYS_recvmsg, socket.get(), &message.header, MSG_PEEK | MSG_CMSG_CLOEXEC);
  if (got < 0) return os::system_failure("hear from a peer");
  if (got == 0) return refuse(ECONNRESET, "a peer hung up");
  const cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS || rights->cmsg_len != CMSG_LEN(sizeof(int))) {
    if ((message.header.msg_flags & MSG_CTRUNC) == 0) return refuse(EPROTO, "a peer sent no memory file");
    return ErrandCall{message.errand,
                      refuse(EMFILE, "cannot take a peer's memory file: {}", std::strerror(EMFILE))};
  }
  int number = -1;
  std::memcpy(&number, CMSG_DATA(rights), sizeof number);
  auto file = os::adopt(number, "take a peer's memory file");
  if (file) syscall(SYS_read, socket.get(), &message.errand, sizeof message.errand);
  return ErrandCall{message.errand, std::move(file)};
}

void ring_doorbell(const os::Descriptor& socket) { send_byte(socket, kDoorbell); }
void refuse_ring(const os::Descriptor& socket) { send_byte(socket, kRefusal); }

CallState clear_doorbells(const os::Descriptor& socket) {
  std::array<char, 64> bytes{};
  const ssize_t got = syscall(SYS_read, socket.get(), bytes.data(), bytes.size());
  if (got > 0) return bytes.front() == kRefusal ? CallState::kRefused : CallState::kOpen;
  return got < 0 && (errno == EAGAIN || errno == EINTR) ? CallState::kOpen : CallState::kHungUp;
}

std::vector<uint8_t> live_slots() {
  std::vector<uint8_t> slots;
  for (uint8_t slot = kFirstSlot; slot <= kLastSlot; ++slot) {
    if (dial_slot(slot)) slots.push_back(slot);
  }
  return slots;
}

Result<std::string> describe_process(uint8_t slot) {
  auto description = ask(slot, Errand::kDescribe, "");
  if (description && description->empty()) return refuse(ESRCH, "the process gave no description");
  return description;
}

Result<bool> send_fault_command(uint8_t slot, const FaultCommand& command) {
  return ask(slot, Errand::kFault, {reinterpret_cast<const char*>(&command), sizeof command})
      .map([](const std::string& answer) { return !answer.empty(); });
}

}  // namespace verbena::nic::link
