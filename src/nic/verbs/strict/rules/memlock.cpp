// Linux counts each registration's pages against RLIMIT_MEMLOCK, also where registrations overlap.
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "nic/verbs/strict/rule.hpp"
#include "os/descriptor.hpp"

namespace verbena::nic::verbs::strict {
namespace {

class Memlock final : public Rule {
 public:
  Memlock() : Rule("memlock") {}

  void handle_registered(const Region& region) override {
    const uint64_t added = pinned_by(region);
    pinned_ += added;
    rlimit limit{};
    if (added == 0 || getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || pinned_ <= os::page_floor(limit.rlim_cur) ||
        is_privileged())
      return;
    accuse(
        fmt::format("{} brings the registered memory to {} KiB, and RLIMIT_MEMLOCK (ulimit -l) is {} KiB; "
                    "Linux would refuse it",
                    region.describe(), pinned_ >> 10, limit.rlim_cur >> 10));
  }

  void handle_deregistered(const Region& region) override { pinned_ -= pinned_by(region); }

 private:
  static uint64_t pinned_by(const Region& region) {
    return region.pages != nullptr ? region.pages->pages().size() : 0;
  }

  /// CAP_IPC_LOCK counts only in the first user namespace, which maps every user.
  static bool is_privileged() {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
    if (syscall(SYS_capget, &header, sets.data()) != 0 ||
        (sets[0].effective & CAP_TO_MASK(CAP_IPC_LOCK)) == 0)
      return false;
    const auto users = os::read_file("/proc/self/uid_map");
    return !users || users->find(" 4294967295") != std::string::npos;
  }

  uint64_t pinned_ = 0;
};

}  // namespace

std::unique_ptr<Rule> memlock_rule() { return std::make_unique<Memlock>(); }

}  // namespace verbena::nic::verbs::strict
