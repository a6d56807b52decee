#include "nic/verbs/address_handle.hpp"

#include <netinet/in.h>

#include <bit>

#include "nic/verbs/context.hpp"
#include "nic/verbs/domain.hpp"
#include "nic/verbs/limits.hpp"
#include "nic/verbs/port.hpp"

namespace verbena::nic::verbs {
namespace {

/// Reads the 40 bytes before a datagram: an IPv6 header, or 20 spare bytes and an IPv4 header.
Result<wire::Path> path_in_routing_header(const ibv_grh& header) {
  const auto* bytes = reinterpret_cast<const std::byte*>(&header);
  const uint32_t first_word = load_big<4>(bytes);
  if (first_word >> 28 == 6 && header.next_hdr == IPPROTO_UDP) {
    return wire::Path{.source = std::bit_cast<wire::Address>(header.sgid),
                      .destination = std::bit_cast<wire::Address>(header.dgid),
                      .traffic_class = static_cast<uint8_t>(first_word >> 20)};
  }
  const std::byte* ipv4 = bytes + 20;
  if (ipv4[0] != std::byte{0x45}) return refuse(EINVAL, "grh holds neither an IPv4 nor an IPv6 header");
  return wire::Path{.source = wire::Address::from_ipv4(load_big<4>(ipv4 + 12)),
                    .destination = wire::Address::from_ipv4(load_big<4>(ipv4 + 16)),
                    .traffic_class = static_cast<uint8_t>(ipv4[1])};
}

/// The GID that a datagram came to. For a group, or an address such as 127.0.0.2, the first of its family.
Result<uint8_t> reply_gid_index(std::span<const link::Gid> gids, const wire::Address& own) {
  if (const auto index = gid_index(gids, own)) return *index;
  if (const auto index = first_gid_like(gids, own)) return *index;
  return refuse(ENOENT, "the port has no GID like {}", wire::to_string(own));
}

Result<ibv_ah_attr> reply_address(const Runtime& runtime, uint8_t port, const ibv_wc& completion,
                                  const ibv_grh* header) {
  if (auto valid = check_port(port); !valid) return failure_of(valid);
  if ((completion.wc_flags & IBV_WC_GRH) == 0 || header == nullptr) {
    return refuse(EINVAL, "RoCE needs the grh of a datagram, and a completion with IBV_WC_GRH");
  }
  const auto path = path_in_routing_header(*header);
  if (!path) return failure_of(path);
  return reply_gid_index(runtime.gids(), path->destination).map([&](uint8_t index) {
    return ibv_ah_attr{.grh = {.dgid = std::bit_cast<ibv_gid>(path->source),
                               .sgid_index = index,
                               .hop_limit = UINT8_MAX,
                               .traffic_class = path->traffic_class},
                       .is_global = 1,
                       .port_num = port};
  });
}

}  // namespace

Result<wire::Path> resolve_path(const Runtime& runtime, const ibv_ah_attr& attributes) {
  if (attributes.is_global == 0) {
    return refuse(EINVAL,
                  "ah_attr.is_global is 0, but RoCE addresses peers by GID: set it and grh.dgid "
                  "(many programs do when given a GID index, such as -g 0)");
  }
  const ibv_global_route& route = attributes.grh;
  const auto gids = runtime.gids();
  const auto valid = check_all({check_port(attributes.port_num, "ah_attr.port_num"),
                                check_range("grh.sgid_index", route.sgid_index, 0, gids.size() - 1)});
  if (!valid) return failure_of(valid);
  wire::Path path{
      .source = gids[route.sgid_index].address,
      .destination = std::bit_cast<wire::Address>(route.dgid),
      .source_port = route.flow_label != 0 ? ibv_flow_label_to_udp_sport(route.flow_label) : uint16_t{0},
      .traffic_class = route.traffic_class};
  // Programs written for one InfiniBand subnet ask for one hop. Linux overrides that for RoCEv2 too.
  if (route.hop_limit > 1) path.hop_limit = route.hop_limit;
  if (path.destination == wire::Address{}) return refuse(EINVAL, "grh.dgid is all zeros");
  if (path.destination.is_multicast()) return path;
  if (path.source.is_ipv4() != path.destination.is_ipv4()) {
    return refuse(EINVAL, "GID {} is {} and grh.dgid is {}: they differ in IP version", route.sgid_index,
                  wire::to_string(path.source), wire::to_string(path.destination));
  }
  return runtime.source_for(path.destination).map([&](const wire::Address& /*usual*/) { return path; });
}

AddressHandle::AddressHandle(Runtime& its_runtime, ibv_pd* domain, const wire::Path& its_path)
    : Object(Kind::kAddressHandle, its_runtime, domain->context, {&ProtectionDomain::of(domain)}),
      ibv_ah{opened_by, domain, serial},
      path(its_path) {}

std::string AddressHandle::describe() const {
  return fmt::format("address handle {} (to {})", serial, wire::to_string(path.destination));
}

VERBENA_BEGIN_VERBS

ibv_ah* ibv_create_ah(ibv_pd* pd, ibv_ah_attr* attr) {
  return create_object<AddressHandle>(__func__, pd->context, [&](Runtime& runtime) {
    return resolve_path(runtime, *attr).map([&](const wire::Path& path) {
      return std::make_unique<AddressHandle>(runtime, pd, path);
    });
  });
}

int ibv_init_ah_from_wc(ibv_context* context, uint8_t port_num, ibv_wc* wc, ibv_grh* grh,
                        ibv_ah_attr* ah_attr) {
  const auto fill = [&](const ibv_ah_attr& reply) { *ah_attr = reply; };
  return minus_one_on_failure(__func__,
                              reply_address(Context::of(context).runtime, port_num, *wc, grh).map(fill));
}

ibv_ah* ibv_create_ah_from_wc(ibv_pd* pd, ibv_wc* wc, ibv_grh* grh, uint8_t port_num) {
  ibv_ah_attr reply{};
  return ibv_init_ah_from_wc(pd->context, port_num, wc, grh, &reply) == 0 ? ibv_create_ah(pd, &reply)
                                                                          : nullptr;
}

int ibv_destroy_ah(ibv_ah* ah) { return destroy_object(__func__, *static_cast<AddressHandle*>(ah)); }

VERBENA_END_VERBS

}  // namespace verbena::nic::verbs
