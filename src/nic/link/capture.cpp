#include "nic/link/capture.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>

#include "core/wire/codec.hpp"
#include "os/guarded.hpp"

namespace verbena::nic::link {
namespace {

struct PcapFileHeader {
  uint32_t magic = 0xa1b23c4d;  // Nanosecond time stamps.
  uint16_t major = 2;
  uint16_t minor = 4;
  uint32_t unused[2] = {};
  uint32_t snapshot_length = 65535;
  uint32_t link_type = 1;  // Ethernet.

  bool operator==(const PcapFileHeader&) const = default;
};

struct PcapRecordHeader {
  uint32_t seconds;
  uint32_t nanoseconds;
  uint32_t captured_bytes;
  uint32_t original_bytes;
};

/// A capture holds every payload.
constexpr mode_t kOwnerOnly = S_IRUSR | S_IWUSR;
constexpr size_t kEthernetHeaderBytes = 14;
constexpr size_t kCaptureFlushBytes = 256 << 10;

template <typename T>
std::string_view text_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

Result<> write_or_check_header(int file, const std::string& path) {
  const PcapFileHeader ours;
  PcapFileHeader found{.magic = 0};
  const ssize_t got = pread(file, &found, sizeof found, 0);
  struct stat status {};
  if (fstat(file, &status) != 0) return os::system_failure("read the capture " + path);
  if (status.st_size > 0 && (got != sizeof found || found != ours)) {
    return refuse(EEXIST, "{} exists and is not a capture of ours; remove it, or name another file", path);
  }
  // Some file systems have no modes, and another user's file is for that user to guard.
  if (S_ISREG(status.st_mode)) fchmod(file, kOwnerOnly);
  if (status.st_size > 0 || os::write_all(file, text_of(ours))) return {};
  return os::system_failure("write the capture " + path);
}

/// Locally administered addresses, made from the IP addresses.
void encode_ethernet(const wire::Path& path, std::byte* to) {
  store_big<6>(to, uint64_t{0x0200} << 32 | path.destination.ipv4());
  store_big<6>(to + 6, uint64_t{0x0200} << 32 | path.source.ipv4());
  store_big<2>(to + 12, path.destination.is_ipv4() ? 0x0800 : 0x86dd);
}

/// IPv6 allows no UDP datagram without a checksum. Its pseudo-header's addresses lie just before the UDP
/// header.
void fill_ipv6_udp_checksum(std::span<std::byte> ip) {
  constexpr size_t kAddresses = 8;
  constexpr size_t kUdp = 40;
  const auto length_and_protocol = static_cast<uint16_t>(ip.size() - kUdp + 17);
  const uint16_t checksum = ~wire::add_to_checksum(length_and_protocol, ip.subspan(kAddresses));
  store_big<2>(&ip[kUdp + 6], checksum == 0 ? 0xffff : checksum);
}

}  // namespace

Result<std::unique_ptr<Capture>> Capture::open(const std::string& path) {
  auto file = os::adopt(::open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, kOwnerOnly),
                        "open the capture " + path);
  if (!file) return failure_of(file);
  flock(file->get(), LOCK_EX);
  const Result<> header = write_or_check_header(file->get(), path);
  flock(file->get(), LOCK_UN);
  if (!header) return failure_of(header);

  std::unique_ptr<Capture> capture(new Capture);
  capture->path_ = path;
  capture->file_ = std::move(*file);
  return capture;
}

void Capture::record(const wire::Packet& packet) {
  if (!file_) return;
  timespec time{};
  clock_gettime(CLOCK_REALTIME, &time);
  for (uint32_t index = 0; index < packet.count; ++index) record_one(wire::slice(packet, index), time);
  if (pending_.size() >= kCaptureFlushBytes) flush();
}

void Capture::record_one(const wire::Packet& packet, const timespec& time) {
  wire::Path path = packet.path;
  if (path.source_port == 0) path.source_port = wire::kRocePort;
  const uint32_t envelope = wire::envelope_bytes(path.destination);
  const uint32_t bytes = wire::encoded_bytes(packet);
  const uint32_t frame_bytes = kEthernetHeaderBytes + envelope + bytes;
  pending_ += text_of(PcapRecordHeader{static_cast<uint32_t>(time.tv_sec),
                                       static_cast<uint32_t>(time.tv_nsec), frame_bytes, frame_bytes});
  pending_.append(frame_bytes, '\0');

  const auto frame = std::as_writable_bytes(std::span(pending_)).last(frame_bytes);
  const auto ip = frame.subspan(kEthernetHeaderBytes);
  encode_ethernet(path, frame.data());
  wire::encode_envelope(path, bytes, ip.data());
  std::byte* payload = wire::encode_headers(packet, &ip[envelope]);
  if (packet.payload != nullptr) os::guarded_copy(payload, packet.payload, packet.length);
  icrc_.set_path(path);
  icrc_.seal(ip.subspan(envelope), 0);
  if (!path.destination.is_ipv4()) fill_ipv6_udp_checksum(ip);
}

void Capture::flush() {
  if (file_ && !pending_.empty() && !os::write_all(file_.get(), pending_)) {
    const std::string cause = os::system_failure("write the capture " + path_).value().message;
    os::write_all(STDERR_FILENO, fmt::format("verbena: {}; it ends here\n", cause));
    file_.reset();
  }
  pending_.clear();
}

}  // namespace verbena::nic::link
