// delay_line MICROSECONDS
//
// Makes the interfaces delay0 and delay1, and passes each packet from one to the other after that time. It
// stands in for netem, which many kernels lack.

#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "core/base/ring.hpp"
#include "os/clock.hpp"

namespace {

using namespace verbena;

constexpr size_t kMaxBytes = 65'536;

struct Delayed {
  Time due;
  std::vector<std::byte> bytes;
};

int open_interface(int index) {
  const int descriptor = open("/dev/net/tun", O_RDWR | O_NONBLOCK);
  ifreq request{};
  std::snprintf(request.ifr_name, sizeof request.ifr_name, "delay%d", index);
  request.ifr_flags = IFF_TUN | IFF_NO_PI;
  return ioctl(descriptor, TUNSETIFF, &request) == 0 ? descriptor : -1;
}

}  // namespace

int main(int count, char** words) {
  std::array<pollfd, 2> ends{{{open_interface(0), POLLIN, 0}, {open_interface(1), POLLIN, 0}}};
  if (count != 2 || ends[0].fd < 0 || ends[1].fd < 0) {
    std::perror("delay_line MICROSECONDS");
    return 1;
  }
  prctl(PR_SET_TIMERSLACK, 1000);
  std::puts("ready");
  std::fflush(stdout);
  const std::chrono::microseconds delay(std::strtol(words[1], nullptr, 10));
  std::array<Ring<Delayed>, 2> lines;
  std::vector<std::byte> buffer(kMaxBytes);
  for (;;) {
    Duration wait = std::chrono::milliseconds(500);
    for (size_t from = 0; from < ends.size(); ++from) {
      Ring<Delayed>& line = lines[from];
      for (ssize_t bytes = 0; (bytes = read(ends[from].fd, buffer.data(), buffer.size())) > 0;) {
        Delayed& packet = line.append();
        packet.due = os::now() + delay;
        packet.bytes.assign(buffer.begin(), buffer.begin() + bytes);
      }
      for (; !line.empty() && line.front().due <= os::now(); line.pop_front()) {
        // An interface that is down loses it.
        [[maybe_unused]] const ssize_t sent =
            write(ends[1 - from].fd, line.front().bytes.data(), line.front().bytes.size());
      }
      if (!line.empty()) wait = std::min(wait, line.front().due - os::now());
    }
    const timespec timeout{0, std::max<long>(wait.count(), 0)};
    ppoll(ends.data(), ends.size(), &timeout, nullptr);
  }
}
