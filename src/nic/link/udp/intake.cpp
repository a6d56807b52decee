#include "nic/link/udp/intake.hpp"

#include <netinet/udp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "core/wire/codec.hpp"
#include "core/wire/socket_address.hpp"

namespace verbena::nic::link::udp {
namespace {

constexpr uint8_t kEcnCongestionExperienced = 3;

int control_value(cmsghdr& item) {
  if (item.cmsg_len == CMSG_LEN(1)) return *CMSG_DATA(&item);
  int value = 0;
  std::memcpy(&value, CMSG_DATA(&item), sizeof value);
  return value;
}

}  // namespace

Intake::Intake(Counters& counters) : counters_(counters), buffer_(new std::byte[kBufferBytes]) {}

bool Intake::read(int socket, const wire::Address& address, int flags) {
  wire::SocketAddress sender;
  iovec data{buffer_.get(), kBufferBytes};
  alignas(cmsghdr) std::byte control[2 * CMSG_SPACE(sizeof(int))];
  msghdr header{&sender, sizeof sender, &data, 1, control, sizeof control, 0};
  const int saved = errno;
  // Not libc's function, which costs more and lets a thread be cancelled while it holds the NIC's lock.
  const ssize_t bytes = syscall(SYS_recvmsg, socket, &header, flags);
  errno = saved;
  if (bytes < 0) return false;
  counters_.undecodable_packets += bytes == 0;

  unread_ = {buffer_.get(), static_cast<size_t>(bytes)};
  segment_bytes_ = unread_.size();
  identification_ = 0;
  packet_.path = {.source = sender.address(), .destination = address, .source_port = sender.port()};
  for (cmsghdr* item = CMSG_FIRSTHDR(&header); item != nullptr; item = CMSG_NXTHDR(&header, item)) {
    if (item->cmsg_level == SOL_UDP) {
      segment_bytes_ = std::max(control_value(*item), 1);
    } else {
      packet_.path.traffic_class = control_value(*item);
    }
  }
  icrc_.set_path(packet_.path);
  return true;
}

wire::Packet* Intake::next() {
  while (!unread_.empty()) {
    const std::span<std::byte> bytes = unread_.first(std::min(segment_bytes_, unread_.size()));
    unread_ = unread_.subspan(bytes.size());
    if (!wire::decode_packet(bytes, packet_)) {
      ++counters_.undecodable_packets;
    } else if (const auto identification = icrc_.check(bytes, identification_)) {
      identification_ = *identification + 1;
      packet_.congestion_experienced |= (packet_.path.traffic_class & 3) == kEcnCongestionExperienced;
      return &packet_;
    } else {
      ++counters_.icrc_errors;
    }
  }
  return nullptr;
}

}  // namespace verbena::nic::link::udp
