#include "nic/verbs/port.hpp"

#include <endian.h>

#include <algorithm>

#include "core/base/random.hpp"
#include "nic/runtime/runtime.hpp"

namespace verbena::nic::verbs {
namespace {

/// Bad options count as none here; opening the device reports them.
std::optional<wire::Address> chosen_address() {
  if (const runtime::Runtime* runtime = runtime::Runtime::current()) return runtime->options().link.address;
  const auto options = runtime::options_from_environment();
  return options ? options->link.address : std::nullopt;
}

template <typename Matches>
std::optional<uint8_t> find_gid(std::span<const link::Gid> gids, Matches matches) {
  const auto found = std::ranges::find_if(gids, matches, &link::Gid::address);
  return found == gids.end() ? std::nullopt : std::optional<uint8_t>(found - gids.begin());
}

}  // namespace

uint64_t node_guid() {
  const wire::Address address = chosen_address().value_or(link::kLoopback4);
  const uint64_t hash = mix(mix(load_big<8>(&address.bytes[0])) + load_big<8>(&address.bytes[8]));
  return htobe64(uint64_t{kVendorId} << 40 | hash >> 24);
}

std::vector<link::Gid> gid_table() {
  const auto copy = [](std::span<const link::Gid> gids) { return std::vector(gids.begin(), gids.end()); };
  if (const runtime::Runtime* runtime = runtime::Runtime::current()) return copy(runtime->gids());
  const auto addresses = link::Addresses::discover(chosen_address());
  return addresses ? copy(addresses->gids()) : std::vector<link::Gid>{{link::kLoopback4, 1}};
}

std::optional<uint8_t> gid_index(std::span<const link::Gid> gids, const wire::Address& address) {
  return find_gid(gids, [&](const wire::Address& gid) { return gid == address; });
}

std::optional<uint8_t> first_gid_like(std::span<const link::Gid> gids, const wire::Address& address) {
  return find_gid(gids, [&](const wire::Address& gid) { return gid.is_ipv4() == address.is_ipv4(); });
}

bool is_on_loopback() { return link::is_loopback(chosen_address().value_or(link::kLoopback4)); }

}  // namespace verbena::nic::verbs
