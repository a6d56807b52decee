#include "nic/link/rendezvous.hpp"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstring>

// What may run with the NIC's lock held makes raw system calls, which are not cancellation points.

namespace verbena::nic::link {
namespace {

constexpr int kRendezvousVersion = 1;
constexpr int kDescribeTimeoutMs = 1000;

class SlotName {
 public:
  explicit SlotName(uint8_t slot) {
    const std::string text = fmt::format("verbena/{}/{}", kRendezvousVersion, slot);
    size_ = offsetof(sockaddr_un, sun_path) + 1 + text.copy(&name_.sun_path[1], text.size());
  }
  const sockaddr* address() const { return reinterpret_cast<const sockaddr*>(&name_); }
  socklen_t size() const { return size_; }

 private:
  sockaddr_un name_{.sun_family = AF_UNIX};
  socklen_t size_;
};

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

/// Abstract names have no permissions, so both ends ask the kernel who the other is.
Result<os::Descriptor> require_same_user(os::Descriptor socket) {
  const ucred peer = peer_credentials(socket);
  if (peer.uid == geteuid()) return socket;
  return refuse(EACCES, "the process belongs to user {}, and shared memory joins only one user's", peer.uid);
}

}  // namespace

Result<Listener> listen_at_free_slot() {
  auto socket = make_unix_socket();
  if (!socket) return failure_of(socket);
  for (uint8_t slot = kFirstSlot; slot <= kLastSlot; ++slot) {
    const SlotName name(slot);
    if (bind(socket->get(), name.address(), name.size()) == 0 && listen(socket->get(), SOMAXCONN) == 0) {
      return Listener{std::move(*socket), slot};
    }
    if (errno != EADDRINUSE) return os::system_failure("listen on an abstract Unix socket");
  }
  return refuse(EBUSY, "{} processes already use the device in this network namespace", kLastSlot);
}

Result<os::Descriptor> dial_slot(uint8_t slot) {
  auto socket = make_unix_socket();
  if (!socket) return socket;
  const SlotName name(slot);
  if (syscall(SYS_connect, socket->get(), name.address(), name.size()) != 0)
    return os::system_failure("reach the process");
  return require_same_user(std::move(*socket));
}

Result<os::Descriptor> accept_caller(const os::Descriptor& listener) {
  const long caller = syscall(SYS_accept4, listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
  return os::adopt(static_cast<int>(caller), "accept a peer").and_then(require_same_user);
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

Result<std::pair<Errand, os::Descriptor>> receive_errand(const os::Descriptor& socket) {
  // Peeking first keeps the file from being lost when there is no descriptor for it.
  ErrandMessage message;
  const ssize_t got = syscall(SYS_recvmsg, socket.get(), &message.header, MSG_PEEK | MSG_CMSG_CLOEXEC);
  if (got < 0) return os::system_failure("hear from a peer");
  if (got == 0) return refuse(ECONNRESET, "a peer hung up");
  const cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS || rights->cmsg_len != CMSG_LEN(sizeof(int))) {
    if ((message.header.msg_flags & MSG_CTRUNC) == 0) return refuse(EPROTO, "a peer sent no memory file");
    return refuse(EMFILE, "cannot take a peer's memory file: {}", std::strerror(EMFILE));
  }
  int number = -1;
  std::memcpy(&number, CMSG_DATA(rights), sizeof number);
  auto file = os::adopt(number, "take a peer's memory file");
  if (!file) return failure_of(file);
  syscall(SYS_read, socket.get(), &message.errand, sizeof message.errand);
  return std::pair(message.errand, std::move(*file));
}

void ring_doorbell(const os::Descriptor& socket) {
  syscall(SYS_sendto, socket.get(), "!", 1L, MSG_NOSIGNAL, nullptr, 0);
}

bool clear_doorbells(const os::Descriptor& socket) {
  std::array<char, 64> bytes{};
  const ssize_t got = syscall(SYS_read, socket.get(), bytes.data(), bytes.size());
  return got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR));
}

std::vector<uint8_t> live_slots() {
  std::vector<uint8_t> slots;
  for (uint8_t slot = kFirstSlot; slot <= kLastSlot; ++slot) {
    if (dial_slot(slot)) slots.push_back(slot);
  }
  return slots;
}

Result<std::string> describe_process(uint8_t slot) {
  const auto socket = dial_slot(slot);
  if (!socket) return failure_of(socket);
  const auto file = os::adopt(memfd_create("verbena-description", MFD_CLOEXEC), "make a memory file");
  if (!file) return failure_of(file);
  if (auto sent = send_errand(*socket, Errand::kDescribe, *file); !sent) return failure_of(sent);
  pollfd hang_up{.fd = socket->get(), .events = POLLIN};
  if (poll(&hang_up, 1, kDescribeTimeoutMs) != 1) {
    return refuse(ETIMEDOUT, "the process does not answer; it may be stopped");
  }
  if (lseek(file->get(), 0, SEEK_CUR) == 0) return refuse(ESRCH, "the process gave no description");
  lseek(file->get(), 0, SEEK_SET);
  return os::read_all(file->get());
}

}  // namespace verbena::nic::link
