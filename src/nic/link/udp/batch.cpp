#include "nic/link/udp/batch.hpp"

#include <netinet/udp.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "core/wire/codec.hpp"
#include "core/wire/socket_address.hpp"
#include "nic/link/udp/steering.hpp"
#include "os/guarded.hpp"
#include "os/sanitizers.hpp"

namespace verbena::nic::link::udp {
namespace {

// The kernel's limits on one segmented datagram.
constexpr uint32_t kMaxSegments = 64;
constexpr uint32_t kMaxRunBytes = 65535 - 48;

constexpr uint32_t kMessagesPerCall = 8;
constexpr int kFullSocketPatienceMs = 10;

bool same_exit(const Exit& left, const Exit& right) {
  return left.socket == right.socket && left.path.destination == right.path.destination &&
         left.path.traffic_class == right.path.traffic_class && left.path.hop_limit == right.path.hop_limit;
}

/// Gives a slow interface a moment to drain the socket, which is cheaper than a loss.
int send_messages(int socket, mmsghdr* messages, uint32_t count) {
  const auto send = [&] { return static_cast<int>(syscall(SYS_sendmmsg, socket, messages, count, 0)); };
  const int sent = send();
  if (sent >= 0 || errno != EAGAIN) return sent;
  pollfd writable{.fd = socket, .events = POLLOUT};
  timespec patience{.tv_nsec = kFullSocketPatienceMs * 1'000'000L};
  syscall(SYS_ppoll, &writable, 1, &patience, nullptr, 0);
  return send();
}

}  // namespace

/// What a msghdr points to.
struct Batch::Message {
  wire::SocketAddress name;
  iovec data;
  alignas(cmsghdr) std::byte control[3 * CMSG_SPACE(sizeof(int))];

  msghdr describe(const Run& run, std::byte* buffer) {
    const wire::Path& path = run.exit.path;
    const bool ipv4 = path.destination.is_ipv4();
    const int level = ipv4 ? SOL_IP : SOL_IPV6;
    name = wire::SocketAddress(path.destination, wire::kRocePort, run.exit.interface_index);
    data = {buffer + run.offset, run.bytes};
    msghdr header{&name, name.size(), &data, 1, control, 0, 0};
    if (run.packets > 1) add_control<uint16_t>(header, SOL_UDP, UDP_SEGMENT, run.segment_bytes);
    if (path.traffic_class != 0)
      add_control<int>(header, level, ipv4 ? IP_TOS : IPV6_TCLASS, path.traffic_class);
    if (path.hop_limit != 0) add_control<int>(header, level, ipv4 ? IP_TTL : IPV6_HOPLIMIT, path.hop_limit);
    return header;
  }

  template <typename T>
  void add_control(msghdr& header, int level, int type, T value) {
    const cmsghdr item{CMSG_LEN(sizeof value), level, type};
    std::byte* at = control + header.msg_controllen;
    std::memset(at, 0, CMSG_SPACE(sizeof value));
    std::memcpy(at, &item, sizeof item);
    std::memcpy(at + CMSG_LEN(0), &value, sizeof value);
    header.msg_controllen += CMSG_SPACE(sizeof value);
  }
};

Batch::Batch(bool segmentation, Counters& counters)
    : segmentation_(segmentation), counters_(counters), buffer_(new std::byte[kBufferBytes]) {}

bool Batch::add(const wire::Packet& burst, const Exit& exit) {
  const uint32_t most_bytes = burst.length + burst.count * (wire::kMaxPacketBytes - wire::kMaxPayloadBytes);
  if (used_ + most_bytes > kBufferBytes || run_count_ + burst.count > kMaxRuns) flush();

  const uint32_t start = used_;
  const uint8_t slot = addressed_slot(burst);
  icrc_.set_path(exit.path);
  const bool readable = os::guarded([&] {
    if (burst.count == 1) return append(burst, exit, slot);
    for (uint32_t index = 0; index < burst.count; ++index) append(wire::slice(burst, index), exit, slot);
  });
  if (!readable) truncate(start);
  return readable;
}

void Batch::append(const wire::Packet& packet, const Exit& exit, uint8_t slot) {
  const std::span bytes(&buffer_[used_], wire::encoded_bytes(packet));
  const Run& run = extend_run(exit, slot, bytes.size());
  used_ += bytes.size();
  wire::encode_headers(packet, bytes.data());
  icrc_.fill_and_seal(bytes, {packet.payload, packet.length}, run.packets - 1);
}

void Batch::truncate(uint32_t bytes) {
  used_ = bytes;
  while (run_count_ > 0 && runs_[run_count_ - 1].offset >= bytes) --run_count_;
  if (run_count_ == 0) return;
  Run& run = runs_[run_count_ - 1];
  run.bytes = bytes - run.offset;
  run.packets = wire::packets_for(run.bytes, run.segment_bytes);
}

Batch::Run& Batch::extend_run(const Exit& exit, uint8_t slot, uint32_t bytes) {
  if (segmentation_ && run_count_ > 0) {
    Run& run = runs_[run_count_ - 1];
    const bool open = run.bytes == run.packets * run.segment_bytes && run.packets < kMaxSegments;
    // Slot 255 is that of probes, each of which has a recipient of its own, and of multicast.
    if (open && bytes <= run.segment_bytes && run.bytes + bytes <= kMaxRunBytes && run.slot == slot &&
        slot != 0xff && same_exit(run.exit, exit)) {
      run.bytes += bytes;
      ++run.packets;
      return run;
    }
  }
  return runs_[run_count_++] = {exit, used_, bytes, bytes, 1, slot};
}

void Batch::flush() {
  const int saved = errno;
  // A program may send padding that it never wrote.
  os::announce_defined(buffer_.get(), used_);
  for (std::span<const Run> left(runs_.data(), run_count_); !left.empty();)
    left = left.subspan(transmit(left));
  used_ = run_count_ = 0;
  errno = saved;
}

uint32_t Batch::transmit(std::span<const Run> runs) {
  std::array<Message, kMessagesPerCall> messages;
  std::array<mmsghdr, kMessagesPerCall> headers;
  const Run& first = runs.front();
  uint32_t count = 0;
  for (; count < std::min(runs.size(), messages.size()) && runs[count].exit.socket == first.exit.socket;
       ++count) {
    headers[count].msg_hdr = messages[count].describe(runs[count], buffer_.get());
  }
  const int sent = send_messages(first.exit.socket, headers.data(), count);
  if (sent > 0) {
    for (const Run& run : runs.first(sent)) counters_.udp_packets_sent += run.packets;
    return sent;
  }
  if (first.packets > 1 && (errno == EIO || errno == EINVAL || errno == EMSGSIZE)) {
    // EIO is a device that cannot segment. The others may be one packet's fault.
    if (errno == EIO) segmentation_ = false;
    transmit_unsegmented(first);
  } else {
    counters_.packets_undeliverable += first.packets;
  }
  return 1;
}

void Batch::transmit_unsegmented(const Run& run) {
  icrc_.set_path(run.exit.path);
  for (uint32_t done = 0; done < run.bytes; done += run.segment_bytes) {
    const uint32_t bytes = std::min(run.segment_bytes, run.bytes - done);
    const Run single{run.exit, run.offset + done, bytes, bytes, 1, run.slot};
    icrc_.seal({&buffer_[single.offset], bytes}, 0);
    transmit({&single, 1});
  }
}

}  // namespace verbena::nic::link::udp
