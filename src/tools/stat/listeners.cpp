#include "tools/stat/listeners.hpp"

#include <algorithm>

#include "nic/link/addresses.hpp"
#include "nic/link/rendezvous.hpp"
#include "nic/link/socket_table.hpp"
#include "tools/stat/sampler.hpp"

namespace verbena::tools {
namespace {

wire::Address address_in(const StatJson& object) {
  return wire::parse_address(object.value("address", "")).value_or(wire::Address());
}

/// A wildcard stands for the address of its device, if that was given one.
std::vector<nic::link::BoundSocket> rdma_cm_listeners(uint8_t slot) {
  const StatJson process = ask_process(slot);
  const wire::Address home = address_in(process);
  std::vector<nic::link::BoundSocket> found;
  for (const StatJson& listener : process.value("rdma_cm_listeners", StatJson::array())) {
    nic::link::BoundSocket socket{address_in(listener), static_cast<uint16_t>(count_of(listener, "port")),
                                  true};
    if (home != nic::link::kLoopback4 && socket.covers(home)) socket.address = home;
    found.push_back(socket);
  }
  return found;
}

}  // namespace

Result<bool> is_listened_on(uint16_t port, const std::optional<wire::Address>& address) {
  const auto is_wanted = [&](const nic::link::BoundSocket& socket) {
    return socket.listens && socket.port == port && (!address || socket.covers(*address));
  };
  const auto has_wanted = [&](uint8_t slot) {
    return std::ranges::any_of(rdma_cm_listeners(slot), is_wanted);
  };
  return nic::link::list_sockets("tcp").map([&](const std::vector<nic::link::BoundSocket>& sockets) {
    return std::ranges::any_of(sockets, is_wanted) ||
           std::ranges::any_of(nic::link::live_slots(), has_wanted);
  });
}

}  // namespace verbena::tools
