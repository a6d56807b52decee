// What the processor and the kernel must offer.
#include <linux/prctl.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>

#include "hosted/exchange/exchange.hpp"
#include "hosted/runner/launcher.hpp"
#include "os/descriptor.hpp"

namespace verbena::hosted {

Result<> check_machine(const std::filesystem::path& installation) {
#ifndef __x86_64__
  return fail("programs in the simulator need an x86-64 processor, whose cycle counter Linux can trap");
#endif
  if (const auto library = library_folder(installation) / kLibraryName; access(library.c_str(), R_OK) != 0) {
    return fail("cannot read {}: {}; build or install all of Verbena, without sanitizers", library.string(),
                std::strerror(errno));
  }
  if (prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0, 0, 0) != 0) {
    return fail(
        "programs in the simulator need syscall user dispatch: Linux 5.11 or later, and not gVisor or an "
        "emulator");
  }
  if (int mode = 0; prctl(PR_GET_TSC, &mode) != 0)
    return fail("this kernel cannot trap the cycle counter (PR_SET_TSC)");
  if (!os::Descriptor(static_cast<int>(syscall(SYS_pidfd_open, getpid(), 0)))) {
    return fail(
        "programs in the simulator need pidfd_open, which is refused here; allow it in the container's "
        "seccomp profile");
  }
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur <= kLifelineDescriptor) {
    return fail("programs in the simulator need {} open files; raise `ulimit -n`", kLifelineDescriptor + 1);
  }
  return {};
}

Result<> check_fixed_addresses() {
  constexpr unsigned long kOnlyAsk = 0xffffffff;
  const int before = personality(kOnlyAsk);
  if (personality(before | ADDR_NO_RANDOMIZE) < 0) {
    return fail(
        "address randomisation cannot be turned off here, so the addresses in programs differ from run to "
        "run; "
        "in Docker, --security-opt seccomp=unconfined allows it");
  }
  personality(before);
  return {};
}

}  // namespace verbena::hosted
