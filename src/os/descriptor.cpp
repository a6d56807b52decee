#include "os/descriptor.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "os/sanitizers.hpp"
#include "os/saved_errno.hpp"

namespace verbena::os {
namespace {

/// A write to a closed pipe, or past the limit on file size, raises a signal that would end the process.
class HeldWriteSignals {
 public:
  HeldWriteSignals() {
    const sigset_t both = set_of({SIGPIPE, SIGXFSZ});
    pthread_sigmask(SIG_BLOCK, &both, &previous_);
  }
  HeldWriteSignals(const HeldWriteSignals&) = delete;
  HeldWriteSignals& operator=(const HeldWriteSignals&) = delete;
  ~HeldWriteSignals() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

  /// Takes back the signal that came with errno.
  static void discard() {
    if (errno != EPIPE && errno != EFBIG) return;
    const SavedErrno saved;
    const sigset_t raised = set_of({errno == EPIPE ? SIGPIPE : SIGXFSZ});
    const timespec no_wait{};
    syscall(SYS_rt_sigtimedwait, &raised, nullptr, &no_wait, _NSIG / 8);
  }

 private:
  static sigset_t set_of(std::initializer_list<int> numbers) {
    sigset_t set;
    sigemptyset(&set);
    for (const int number : numbers) sigaddset(&set, number);
    return set;
  }

  sigset_t previous_{};
};

}  // namespace

void Descriptor::reset(int number) {
  const SavedErrno saved;
  if (number_ >= 0) {
    announce_closing(number_);
    syscall(SYS_close, number_);
  }
  number_ = number;
}

Failure system_failure(std::string_view action) {
  const int code = errno;
  return refuse(code, "cannot {}: {}", action, std::strerror(code));
}

Result<Descriptor> adopt(int number, std::string_view action) {
  if (number < 0) return system_failure(action);
  Descriptor made(number);
  if (number > STDERR_FILENO) return made;
  return adopt(static_cast<int>(syscall(SYS_fcntl, number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)), action);
}

bool is_among_last(const Descriptor& descriptor) {
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
         static_cast<rlim_t>(descriptor.get()) >= limit.rlim_cur / 4 * 3;
}

bool write_all(int descriptor, std::string_view bytes) {
  const HeldWriteSignals held;
  while (!bytes.empty()) {
    const long written = syscall(SYS_write, descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) {
      HeldWriteSignals::discard();
      return false;
    }
    if (written > 0) bytes.remove_prefix(written);
  }
  return true;
}

Result<std::string> read_all(int descriptor) {
  std::string text;
  std::array<char, 4096> block{};
  while (true) {
    const long got = syscall(SYS_read, descriptor, block.data(), block.size());
    if (got == 0) return text;
    if (got > 0) text.append(block.data(), got);
    if (got < 0 && errno != EINTR) return system_failure("read");
  }
}

Result<std::string> read_file(const std::string& path) {
  const long opened = syscall(SYS_openat, AT_FDCWD, path.c_str(), O_RDONLY | O_CLOEXEC);
  const auto file = adopt(static_cast<int>(opened), "open " + path);
  if (!file) return failure_of(file);
  return read_all(file->get());
}

Result<> write_file(const std::string& path, std::string_view bytes) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, DEFFILEMODE));
  if (file && write_all(file.get(), bytes)) return {};
  return system_failure("write " + path);
}

}  // namespace verbena::os
