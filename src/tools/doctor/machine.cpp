#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "core/base/units.hpp"
#include "core/wire/framing.hpp"
#include "nic/link/notices.hpp"
#include "nic/link/rendezvous.hpp"
#include "nic/link/udp/socket.hpp"
#include "tools/doctor/checks.hpp"

namespace verbena::tools::doctor {
namespace {

using enum Verdict;

Finding check_shared_memory() {
  const std::string subject = "shared memory";
  if (const auto file = os::adopt(memfd_create("doctor", MFD_CLOEXEC), "make a memory file"); !file) {
    return {subject, kProblem, file.error().message, "allow memfd_create in the seccomp profile"};
  }
  if (const auto notices = nic::link::Notices::open(); !notices) {
    return {subject, kProblem, notices.error().message, "mount /proc"};
  }
  if (const auto listener = nic::link::listen_at_free_slot(); !listener) {
    return {subject, kProblem, listener.error().message,
            "allow abstract Unix sockets, and end processes that `verbena stat` lists"};
  }
  return {subject, kFine,
          fmt::format("works; {} of this user's processes have the device", nic::link::live_slots().size())};
}

Finding check_socket_buffers(int socket, const nic::link::Config& config) {
  // The kernel reports twice what it granted.
  const uint64_t granted = nic::link::udp::receive_buffer_bytes(socket) / 2;
  const auto size = [](uint64_t bytes) { return fmt::format("{}KiB", bytes >> 10); };
  if (granted >= config.socket_buffer) return {"socket buffers", kFine, size(granted)};
  return {"socket buffers", kWarning,
          fmt::format("{} of the {} asked for, so the UDP link keeps less in flight", size(granted),
                      size(config.socket_buffer)),
          fmt::format("sysctl net.core.rmem_max={0} net.core.wmem_max={0}", config.socket_buffer)};
}

Finding check_offload(int socket) {
  if (nic::link::udp::knows_segmentation(socket))
    return {"UDP offload", kFine, "the kernel segments datagrams (GSO)"};
  return {"UDP offload", kWarning, "the kernel has no UDP GSO, so each packet crosses it alone",
          "use Linux 5.0 or later"};
}

std::vector<Finding> check_network(const nic::link::Config& config) {
  const auto addresses = nic::link::Addresses::discover(config.address);
  if (!addresses) {
    return {{"address", kProblem, addresses.error().message, "give --address one of this host's addresses"}};
  }
  if (!addresses->is_on_interface(nic::link::kLoopback4)) {
    return {{"address", kProblem, "loopback is down, so no IP packet passes within this host",
             "ip link set lo up"}};
  }
  const nic::link::Gid& gid = addresses->gids().front();
  const Finding address{
      "address", kFine,
      fmt::format("GID 0 is {}, and the MTU {}", wire::to_string(gid.address), addresses->mtu())};
  if (config.mode == nic::link::Mode::kShm) return {address};
  const auto socket = nic::link::udp::open_unicast_socket(gid, config);
  if (!socket) {
    // Without --address or --link udp, shared memory carries on alone.
    const bool needed = config.address || config.mode == nic::link::Mode::kUdp;
    return {address,
            {"port", needed ? kProblem : kWarning, socket.error().message,
             "use another --address or --link shm, or end what `ss -uap sport = 4791` shows"}};
  }
  return {address,
          {"port", kFine, fmt::format("UDP port {} can be bound", wire::kRocePort)},
          check_socket_buffers(socket->get(), config),
          check_offload(socket->get())};
}

}  // namespace

std::vector<Finding> check_machine(const nic::link::Config& config) {
  std::vector<Finding> findings = check_libraries();
  findings.push_back(check_shared_memory());
  for (Finding& finding : check_network(config)) findings.push_back(std::move(finding));
  return findings;
}

}  // namespace verbena::tools::doctor
