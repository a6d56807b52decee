// Hosts share the machine's files, but for those that would tell of the real machine or of another run.
#include <fcntl.h>
#include <linux/close_range.h>
#include <sys/mman.h>

#include <charconv>

#include "hosted/kernel/call.hpp"
#include "hosted/kernel/identity.hpp"

namespace verbena::hosted::kernel {
namespace {

/// The simulator has put its own of these into the run's folder, under their last names.
constexpr std::array<std::string_view, 4> kReplacedPaths = {"/etc/hosts", "/etc/nsswitch.conf",
                                                            "/proc/cpuinfo", "/dev/shm"};

/// Which of a call's arguments are paths, as bits.
unsigned path_arguments(long number) {
  switch (number) {
    case SYS_open:
    case SYS_creat:
    case SYS_stat:
    case SYS_lstat:
    case SYS_statfs:
    case SYS_access:
    case SYS_readlink:
    case SYS_unlink:
    case SYS_mkdir:
    case SYS_rmdir:
    case SYS_chmod:
    case SYS_truncate: return 0b1;
    case SYS_openat:
    case SYS_newfstatat:
    case SYS_statx:
    case SYS_faccessat:
    case SYS_faccessat2:
    case SYS_readlinkat:
    case SYS_unlinkat:
    case SYS_mkdirat:
    case SYS_fchmodat: return 0b10;
    case SYS_link:
    case SYS_rename: return 0b11;
    case SYS_linkat:
    case SYS_renameat:
    case SYS_renameat2: return 0b1010;
    default: return 0;
  }
}

/// Puts the real id in place of one that follows `prefix`.
void replace_id(std::string& path, std::string_view prefix) {
  const size_t place = path.find(prefix);
  if (place == std::string::npos) return;
  const char* digits = path.data() + place + prefix.size();
  pid_t id = 0;
  const char* end = std::from_chars(digits, path.c_str() + path.size(), id).ptr;
  if (id >= kFirstProcessId) path.replace(place + prefix.size(), end - digits, std::to_string(real_id(id)));
}

std::string real_path(std::string path) {
  for (const std::string_view replaced : kReplacedPaths) {
    if (path.starts_with(replaced) && (path.size() == replaced.size() || path[replaced.size()] == '/')) {
      return path.replace(0, replaced.rfind('/'), kFolderPath);
    }
  }
  if (path.starts_with("/proc/")) {
    replace_id(path, "/proc/");
    replace_id(path, "/task/");
  }
  return path;
}

std::string make_uuid(uint64_t bits) {
  const uint64_t more = mix(bits);
  return fmt::format("{:08x}-{:04x}-4{:03x}-8{:03x}-{:012x}\n", bits >> 32, bits >> 16 & 0xffff, bits & 0xfff,
                     more >> 52, more & 0xffffffffffff);
}

/// By the boot id, UCX and others tell whether two processes can share memory.
std::optional<std::string> text_of_host(std::string_view path) {
  if (path == "/proc/sys/kernel/random/boot_id") return make_uuid(mix(own_entry().host + 1));
  if (path == "/proc/sys/kernel/random/uuid") return make_uuid(own_entry().random.next());
  if (path == "/proc/sys/kernel/hostname" || path == "/etc/hostname") return host_name() + '\n';
  if (path == "/proc/net/if_inet6") return "";
  return std::nullopt;
}

long open_text(const std::string& text, int flags) {
  const long descriptor = real(SYS_memfd_create, "verbena", (flags & O_CLOEXEC) != 0 ? MFD_CLOEXEC : 0);
  real(SYS_pwrite64, descriptor, text.data(), text.size(), 0);
  return descriptor;
}

long forward_with_real_paths(Call& call, unsigned places) {
  std::array<std::string, 4> paths;
  for (size_t place = 0; place < paths.size(); ++place) {
    const auto* given = call.at<const char*>(place);
    if ((places >> place & 1) == 0 || given == nullptr) continue;
    if (call.number == SYS_open || call.number == SYS_openat) {
      if (const auto text = text_of_host(given)) return open_text(*text, call.at(place + 1));
    }
    paths[place] = real_path(given);
    call.arguments[place] = to_word(paths[place].c_str());
  }
  return call.forward();
}

bool is_reserved(int descriptor) {
  return descriptor >= kLibraryDescriptor && descriptor <= kLifelineDescriptor;
}

/// Closing anything but a file may end somebody's wait.
void before_closing(int descriptor) {
  this_process->timers.erase({Timers::Kind::kDescriptor, descriptor});
  if (real(SYS_lseek, descriptor, 0, SEEK_CUR) == -ESPIPE) note_change();
}

long close_range_around_reserved(unsigned first, unsigned last, int flags) {
  note_change();
  long result = 0;
  if (first < kLibraryDescriptor)
    result = real(SYS_close_range, first, std::min(last, kLibraryDescriptor - 1U), flags);
  if (last > kLifelineDescriptor)
    result = real(SYS_close_range, std::max(first, kLifelineDescriptor + 1U), last, flags);
  return result;
}

}  // namespace

Outcome handle_file_call(Call& call) {
  switch (call.number) {
    case SYS_close:
      if (is_reserved(call.at(0))) return 0;
      before_closing(call.at(0));
      return call.forward();
    case SYS_dup2:
    case SYS_dup3:
      if (is_reserved(call.at(1))) return -EBADF;
      if (call.at(0) != call.at(1)) before_closing(call.at(1));
      return call.forward();
    case SYS_fcntl: return is_reserved(call.at(0)) && call.at(1) == F_SETFD ? 0 : call.forward();
    case SYS_close_range: return close_range_around_reserved(call.at(0), call.at(1), call.at(2));
    default: break;
  }
  const unsigned places = path_arguments(call.number);
  return places != 0 ? Outcome(forward_with_real_paths(call, places)) : std::nullopt;
}

}  // namespace verbena::hosted::kernel
