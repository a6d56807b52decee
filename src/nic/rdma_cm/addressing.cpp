#include "nic/rdma_cm/addressing.hpp"

#include <algorithm>
#include <bit>
#include <cerrno>

#include "nic/verbs/explain.hpp"
#include "nic/verbs/port.hpp"

namespace verbena::nic::rdma_cm {
namespace {

constexpr uint32_t kLongestBacklog = 1024;
constexpr Duration kFirstLookInterval = std::chrono::milliseconds(1);
constexpr Duration kLongestLookInterval = std::chrono::milliseconds(100);

int common_prefix_bits(const wire::Address& one, const wire::Address& other) {
  const auto [own, others] = std::ranges::mismatch(one.bytes, other.bytes);
  const int bits = static_cast<int>(8 * (own - one.bytes.begin()));
  return own == one.bytes.end() ? bits : bits + std::countl_zero(static_cast<uint8_t>(*own ^ *others));
}

/// The device that has the address, or else the one whose own address is most like it.
runtime::Runtime& nearest_device(std::span<runtime::Runtime* const> devices, const wire::Address& address) {
  return **std::ranges::max_element(devices, {}, [&](const runtime::Runtime* device) {
    return common_prefix_bits(device->gids().front().address, address);
  });
}

/// A loopback address at which no device lives means this host, except to a device that itself lives at one.
wire::Address destination_gid(runtime::Runtime& device, const wire::Address& address) {
  const wire::Address& own = device.gids().front().address;
  const bool is_one_of_several = link::is_loopback(own) && own != link::kLoopback4;
  if (is_one_of_several || device.has_device_at(address)) return address;
  return own_gid_for(device, address).value_or(address);
}

Result<wire::Address> source_gid(const runtime::Runtime& device, const Identifier& id,
                                 const wire::Address& destination) {
  if (destination.is_multicast()) {
    if (id.device != nullptr) return id.source_gid;
    if (const auto index = verbs::first_gid_like(device.gids(), destination))
      return device.gids()[*index].address;
  }
  return device.source_for(destination).map([&](const wire::Address& usual) {
    return id.device != nullptr ? id.source_gid : usual;
  });
}

}  // namespace

std::optional<wire::Address> own_gid_for(const runtime::Runtime& device, const wire::Address& address) {
  if (verbs::gid_index(device.gids(), address)) return address;
  const wire::Address& first = device.gids().front().address;
  return link::is_loopback(address) && address.is_ipv4() && first.is_ipv4() ? std::optional(first)
                                                                            : std::nullopt;
}

Addressing::Addressing(std::span<runtime::Runtime* const> devices, PortTable& ports)
    : devices_(devices), ports_(ports) {
  devices_.front()->add_agent(*this);
}

Result<> Addressing::bind(Identifier& id, const SocketAddress& address, bool may_listen) {
  if (id.stage != Stage::kIdle) return refuse(EINVAL, "the id is already bound");
  if (!address.is_wildcard()) {
    runtime::Runtime& device = nearest_device(devices_, address.address);
    const auto gid = own_gid_for(device, address.address);
    if (!gid) {
      return refuse(EADDRNOTAVAIL, "{} is not one of the device's addresses; ibv_devinfo -v lists them",
                    to_string(address.address));
    }
    // As in Linux, loopback picks no device that lives elsewhere. libfabric then offers the device's address.
    if (*gid == address.address || link::is_loopback(*gid)) id.device = &device;
    id.source_gid = *gid;
  }
  id.source = address;
  auto bound = ports_.bind(id, may_listen);
  if (bound) {
    id.stage = Stage::kBound;
  } else {
    id.source = {};
    id.device = nullptr;
  }
  return bound;
}

Result<> Addressing::listen(Identifier& id, uint32_t backlog) {
  if (id.stage == Stage::kIdle) {
    if (auto bound = bind(id, socket_address(wire::Address::from_ipv4(0), 0)); !bound) return bound;
  }
  if (id.stage != Stage::kBound) return refuse(EINVAL, "the id already listens, or has resolved an address");
  if (auto reserved = ports_.reserve_for_listening(id); !reserved) return reserved;
  id.backlog = backlog == 0 || backlog > kLongestBacklog ? kLongestBacklog : backlog;
  id.stage = Stage::kListening;
  return {};
}

Result<> Addressing::resolve_address(Identifier& id, const std::optional<SocketAddress>& source,
                                     SocketAddress destination, Duration timeout) {
  if (id.stage > Stage::kBound) return refuse(EINVAL, "the id listens, or has already resolved an address");
  const SocketAddress local =
      id.stage == Stage::kBound ? id.source : source.value_or(SocketAddress{{}, destination.family});
  if (local.family != destination.family ||
      (!local.is_wildcard() && local.address.is_ipv4() != destination.address.is_ipv4())) {
    return refuse(EINVAL, "the source and the destination are of different address families");
  }
  if (id.stage == Stage::kIdle) {
    if (auto bound = bind(id, local, false); !bound) return bound;
  }
  if (destination.is_wildcard()) {
    // As with sockets, that means this host.
    const wire::Address loopback = destination.address.is_ipv4() ? link::kLoopback4 : link::kLoopback6;
    destination.address =
        id.device != nullptr ? id.source_gid : devices_.front()->options().link.address.value_or(loopback);
  }
  auto query = plan(id, destination);
  if (!query) return failure_of(query);
  const Result<bool> reached = query->device->reaches(query->path);
  // For an id that has its device, Linux takes a destination with no route to be on the link, and times out.
  if (!reached && id.device == nullptr) return failure_of(reached);
  if (reached.value_or(false)) {
    complete(*query);
    return {};
  }
  const Time now = devices_.front()->now();
  id.stage = Stage::kResolvingAddress;
  query->deadline = now + timeout;
  queries_[id.handle] = *query;
  look_interval_ = kFirstLookInterval;
  devices_.front()->wake_at(*this, now + look_interval_);
  return {};
}

Result<Addressing::Query> Addressing::plan(Identifier& id, const SocketAddress& destination) const {
  runtime::Runtime& device =
      id.device != nullptr ? *id.device : nearest_device(devices_, destination.address);
  const wire::Address peer = destination_gid(device, destination.address);
  return source_gid(device, id, peer).map([&](const wire::Address& own) {
    return Query{&id, &device, {.source = own, .destination = peer}, destination};
  });
}

void Addressing::complete(const Query& query) {
  Identifier& id = *query.id;
  id.device = query.device;
  id.destination = query.destination;
  id.source_gid = query.path.source;
  id.destination_gid = query.path.destination;
  if (id.source.is_wildcard()) id.source.address = id.source_gid;
  id.stage = Stage::kAddressResolved;
  id.post(EventCode::kAddressResolved);
}

void Addressing::handle_timer(Time now) {
  look_interval_ = std::min(2 * look_interval_, kLongestLookInterval);
  Time next_look = now + look_interval_;
  std::map<std::pair<wire::Address, wire::Address>, bool> reached;
  std::erase_if(queries_, [&](const auto& entry) {
    const Query& query = entry.second;
    const auto [answer, is_new] = reached.try_emplace({query.path.source, query.path.destination});
    if (is_new) answer->second = query.device->reaches(query.path).value_or(false);
    if (answer->second) {
      complete(query);
    } else if (now >= query.deadline) {
      verbs::explain("rdma_resolve_addr",
                     {fmt::format("no host on the link answers for {}, or for its gateway",
                                  to_string(query.path.destination)),
                      ETIMEDOUT});
      query.id->stage = Stage::kBound;
      query.id->post(EventCode::kAddressError, -ETIMEDOUT);
    } else {
      next_look = std::min(next_look, query.deadline);
      return false;
    }
    return true;
  });
  if (!queries_.empty()) devices_.front()->wake_at(*this, next_look);
}

Result<> Addressing::resolve_route(Identifier& id) {
  if (id.stage != Stage::kAddressResolved)
    return refuse(EINVAL, "resolve the address first, and the route once");
  id.stage = Stage::kRouteResolved;
  id.post(EventCode::kRouteResolved);
  return {};
}

}  // namespace verbena::nic::rdma_cm
