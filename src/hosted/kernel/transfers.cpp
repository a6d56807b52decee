// Reading and writing, in all their forms.
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include "hosted/kernel/identity.hpp"
#include "hosted/kernel/sockets.hpp"
#include "hosted/kernel/waits.hpp"

namespace verbena::hosted::kernel {
namespace {

/// One read or write, as the most general call would give it.
struct Transfer {
  int descriptor;
  bool writes;
  msghdr& message;
  int flags = 0;
};

bool is_random_device(const struct stat& status) {
  return S_ISCHR(status.st_mode) && (status.st_rdev == makedev(1, 8) || status.st_rdev == makedev(1, 9));
}

long read_randomly(std::span<const iovec> buffers) {
  size_t total = 0;
  for (const iovec& buffer : buffers) {
    fill_randomly(buffer.iov_base, buffer.iov_len);
    total += buffer.iov_len;
  }
  return static_cast<long>(total);
}

long try_transfer(const Transfer& transfer, msghdr& message, mode_t mode) {
  if (S_ISSOCK(mode)) {
    return (transfer.writes ? send_on_socket : receive_on_socket)(transfer.descriptor, message,
                                                                  transfer.flags | MSG_DONTWAIT);
  }
  return real(transfer.writes ? SYS_writev : SYS_readv, transfer.descriptor, message.msg_iov,
              message.msg_iovlen);
}

void drop_first_bytes(std::vector<iovec>& buffers, size_t bytes) {
  for (iovec& buffer : buffers) {
    const size_t taken = std::min(bytes, buffer.iov_len);
    buffer = {static_cast<char*>(buffer.iov_base) + taken, buffer.iov_len - taken};
    bytes -= taken;
  }
  std::erase_if(buffers, [](const iovec& buffer) { return buffer.iov_len == 0; });
}

/// A write that may block takes everything, and so does a read with MSG_WAITALL.
long transfer_on_stream(const Transfer& transfer, mode_t mode) {
  const bool may_wait = (transfer.flags & MSG_DONTWAIT) == 0;
  const auto move = [&](msghdr& message) {
    const long moved = wait_on(transfer.descriptor, transfer.writes ? POLLOUT : POLLIN, may_wait,
                               [&] { return try_transfer(transfer, message, mode); });
    // Reading makes room, for which a writer may wait.
    if (moved > 0 && (transfer.writes || S_ISSOCK(mode) || S_ISFIFO(mode))) note_change();
    return moved;
  };
  long total = move(transfer.message);
  const bool takes_all = transfer.writes || (transfer.flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL;
  if (total <= 0 || !may_wait || !takes_all) return total;
  std::vector<iovec> rest(transfer.message.msg_iov, transfer.message.msg_iov + transfer.message.msg_iovlen);
  for (long moved = total; drop_first_bytes(rest, moved), !rest.empty(); total += moved) {
    msghdr message{.msg_iov = rest.data(), .msg_iovlen = rest.size()};
    if ((moved = move(message)) <= 0) break;
  }
  return total;
}

long move_bytes(const Transfer& transfer) {
  struct stat status {};
  if (const long failure = real(SYS_fstat, transfer.descriptor, &status)) return failure;
  const mode_t mode = status.st_mode;
  const std::span buffers(transfer.message.msg_iov, transfer.message.msg_iovlen);
  if (is_random_device(status) && !transfer.writes) return read_randomly(buffers);
  // The size of a file in /proc is 0, as is that of an event descriptor, which some kernels call regular.
  const bool never_waits = S_ISDIR(mode) || S_ISCHR(mode) || (S_ISREG(mode) && status.st_size != 0);
  const long result =
      never_waits ? try_transfer(transfer, transfer.message, mode) : transfer_on_stream(transfer, mode);
  if (result > 0 && (mode & S_IFMT) != 0) {
    note_work();
    if (transfer.writes) exchange().note_progress(now());
  }
  return result;
}

long move_buffer(const Call& call, bool writes, bool has_address) {
  iovec buffer{call.at<void*>(1), call.at<size_t>(2)};
  msghdr message{.msg_iov = &buffer, .msg_iovlen = 1};
  if (!has_address) return move_bytes({call.at(0), writes, message});
  message.msg_name = call.at<void*>(4);
  auto* length = writes || message.msg_name == nullptr ? nullptr : call.at<socklen_t*>(5);
  message.msg_namelen = length != nullptr ? *length : writes ? call.at<socklen_t>(5) : 0;
  const long result = move_bytes({call.at(0), writes, message, call.at(3)});
  if (length != nullptr && result >= 0) *length = message.msg_namelen;
  return result;
}

long move_buffers(const Call& call, bool writes) {
  msghdr message{.msg_iov = call.at<iovec*>(1), .msg_iovlen = call.at<size_t>(2)};
  return move_bytes({call.at(0), writes, message});
}

/// A read waits only for the first message.
long move_messages(const Call& call, bool writes) {
  long count = 0;
  for (mmsghdr& one : std::span(call.at<mmsghdr*>(1), call.at<unsigned>(2))) {
    const int flags = (call.at(3) & ~MSG_WAITFORONE) | (count > 0 && !writes ? MSG_DONTWAIT : 0);
    const long result = move_bytes({call.at(0), writes, one.msg_hdr, flags});
    if (result < 0) return count > 0 ? count : result;
    one.msg_len = static_cast<unsigned>(result);
    ++count;
  }
  return count;
}

}  // namespace

Outcome handle_transfer_call(Call& call) {
  const long number = call.number;
  switch (number) {
    case SYS_read:
    case SYS_write: return move_buffer(call, number == SYS_write, false);
    case SYS_recvfrom:
    case SYS_sendto: return move_buffer(call, number == SYS_sendto, true);
    case SYS_readv:
    case SYS_writev: return move_buffers(call, number == SYS_writev);
    case SYS_recvmsg:
    case SYS_sendmsg:
      return move_bytes({call.at(0), number == SYS_sendmsg, *call.at<msghdr*>(1), call.at(2)});
    case SYS_recvmmsg:
    case SYS_sendmmsg: return move_messages(call, number == SYS_sendmmsg);
    default: return std::nullopt;
  }
}

}  // namespace verbena::hosted::kernel
