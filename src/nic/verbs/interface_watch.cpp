#include "nic/verbs/interface_watch.hpp"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>

#include <cerrno>

#include "nic/runtime/runtime.hpp"
#include "os/descriptor.hpp"

namespace verbena::nic::verbs {
namespace {

/// Whether it is up and has a carrier. Nothing if the process has no descriptor to ask with.
std::optional<bool> is_interface_up(uint32_t index) {
  const os::Descriptor probe(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!probe) return std::nullopt;
  ifreq request{};
  request.ifr_ifindex = static_cast<int>(index);
  if (ioctl(probe.get(), SIOCGIFNAME, &request) != 0 || ioctl(probe.get(), SIOCGIFFLAGS, &request) != 0 ||
      (request.ifr_flags & IFF_UP) == 0) {
    return false;
  }
  // IFF_RUNNING follows the carrier up to a second late. A driver that cannot tell has no carrier to lose.
  ethtool_value carrier{.cmd = ETHTOOL_GLINK};
  request.ifr_data = reinterpret_cast<char*>(&carrier);
  return ioctl(probe.get(), SIOCETHTOOL, &request) != 0 || carrier.data != 0;
}

/// It reports changes only, so the address of an idle bridge, which has no carrier, still serves this host.
class InterfaceWatch final : public runtime::Agent {
 public:
  explicit InterfaceWatch(runtime::Runtime& runtime) : runtime_(runtime), up_(look().value_or(true)) {
    runtime.add_agent(*this);
    runtime.wake_at(*this, runtime.now() + kInterval);
  }

  void handle_timer(Time now) override {
    const int saved_errno = errno;
    const bool up = look().value_or(up_);
    errno = saved_errno;
    if (std::exchange(up_, up) != up) runtime_.set_outage(runtime::Outage::kInterface, !up);
    runtime_.wake_at(*this, now + kInterval);
  }

 private:
  static constexpr Duration kInterval = std::chrono::milliseconds(100);

  std::optional<bool> look() const { return is_interface_up(runtime_.gids().front().interface_index); }

  runtime::Runtime& runtime_;
  bool up_;
};

}  // namespace

void watch_interface(runtime::Runtime& runtime) {
  // The runtime keeps it, and is never destroyed.
  if (!link::is_loopback(runtime.gids().front().address)) new InterfaceWatch(runtime);
}

}  // namespace verbena::nic::verbs
