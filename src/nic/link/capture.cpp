#include "nic/link/capture.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>

#include "core/wire/pcap.hpp"
#include "os/guarded.hpp"

namespace verbena::nic::link {
namespace {

constexpr size_t kCaptureFlushBytes = 256 << 10;
/// A capture holds every payload.
constexpr mode_t kOwnerOnly = S_IRUSR | S_IWUSR;

Result<> write_or_check_header(int file, const std::string& path) {
  const std::string_view ours = wire::pcap_file_header();
  std::string found(ours.size(), '\0');
  const ssize_t got = pread(file, found.data(), found.size(), 0);
  struct stat status {};
  if (fstat(file, &status) != 0) return os::system_failure("read the capture " + path);
  if (status.st_size > 0 && (got != std::ssize(ours) || found != ours)) {
    return refuse(EEXIST, "{} exists and is not a capture of ours; remove it, or name another file", path);
  }
  // Some file systems have no modes, and another user's file is for that user to guard.
  if (S_ISREG(status.st_mode)) fchmod(file, kOwnerOnly);
  if (status.st_size > 0 || os::write_all(file, ours)) return {};
  return os::system_failure("write the capture " + path);
}

void copy_guarded(std::byte* to, const std::byte* from, size_t bytes) { os::guarded_copy(to, from, bytes); }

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
  const auto time = std::chrono::system_clock::now().time_since_epoch();
  for (uint32_t index = 0; index < packet.count; ++index) {
    wire::append_pcap_packet(pending_, time, wire::slice(packet, index), icrc_, copy_guarded);
  }
  if (pending_.size() >= kCaptureFlushBytes) flush();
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
