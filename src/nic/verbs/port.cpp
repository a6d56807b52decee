#include "nic/verbs/port.hpp"

#include <endian.h>

#include <algorithm>

#include "core/base/random.hpp"
#include "nic/runtime/runtime.hpp"

namespace verbena::nic::verbs {
namespace {

runtime::Device device_at(size_t index) {
  std::vector<runtime::Device> devices = runtime::Runtime::devices();
  return index < devices.size() ? std::move(devices[index]) : runtime::Device();
}

template <typename Matches>
std::optional<uint8_t> find_gid(std::span<const link::Gid> gids, Matches matches) {
  const auto found = std::ranges::find_if(gids, matches, &link::Gid::address);
  return found == gids.end() ? std::nullopt : std::optional<uint8_t>(found - gids.begin());
}

}  // namespace

size_t device_count() { return runtime::Runtime::devices().size(); }

std::string device_name(size_t device) { return device_at(device).name; }

uint64_t node_guid(size_t device) {
  const wire::Address address = device_at(device).address.value_or(link::kLoopback4);
  const uint64_t hash = mix(mix(load_big<8>(&address.bytes[0])) + load_big<8>(&address.bytes[8]));
  return htobe64(uint64_t{kVendorId} << 40 | hash >> 24);
}

std::vector<link::Gid> gid_table(size_t device) {
  const auto addresses = link::Addresses::discover(device_at(device).address);
  if (!addresses) return {{link::kLoopback4, 1}};
  return {addresses->gids().begin(), addresses->gids().end()};
}

std::optional<uint8_t> gid_index(std::span<const link::Gid> gids, const wire::Address& address) {
  return find_gid(gids, [&](const wire::Address& gid) { return gid == address; });
}

std::optional<uint8_t> first_gid_like(std::span<const link::Gid> gids, const wire::Address& address) {
  return find_gid(gids, [&](const wire::Address& gid) { return gid.is_ipv4() == address.is_ipv4(); });
}

bool is_port_up(size_t device) {
  const runtime::Runtime* runtime = runtime::Runtime::current(device);
  return runtime == nullptr || runtime->is_port_up();
}

bool is_on_loopback() {
  return std::ranges::any_of(runtime::Runtime::devices(), [](const runtime::Device& device) {
    return link::is_loopback(device.address.value_or(link::kLoopback4));
  });
}

}  // namespace verbena::nic::verbs
