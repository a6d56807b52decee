// What the device and its port say of themselves.
#include <endian.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/base/version.hpp"
#include "core/engine/receive_queue.hpp"
#include "nic/verbs/context.hpp"
#include "nic/verbs/limits.hpp"
#include "nic/verbs/port.hpp"
#include "os/clock.hpp"

namespace verbena::nic::verbs {
namespace {

ibv_device_attr device_attributes(ibv_context* context) {
  constexpr int kQueuePairs = runtime::kMaxQueuePairs;
  const uint64_t guid = node_guid(Context::of(context).runtime.device());
  ibv_device_attr attributes{
      .node_guid = guid,
      .sys_image_guid = guid,
      .max_mr_size = UINT64_MAX,
      .page_size_cap = ~uint64_t{0xfff},
      .vendor_id = kVendorId,
      .vendor_part_id = Context::of(context).runtime.options().part_id,
      .max_qp = kQueuePairs,
      .max_qp_wr = kMaxWorkRequests,
      .device_cap_flags = IBV_DEVICE_BAD_PKEY_CNTR | IBV_DEVICE_BAD_QKEY_CNTR | IBV_DEVICE_CURR_QP_STATE_MOD |
                          IBV_DEVICE_PORT_ACTIVE_EVENT | IBV_DEVICE_SYS_IMAGE_GUID |
                          IBV_DEVICE_RC_RNR_NAK_GEN | IBV_DEVICE_SRQ_RESIZE | IBV_DEVICE_MEM_WINDOW |
                          IBV_DEVICE_MEM_MGT_EXTENSIONS | IBV_DEVICE_MEM_WINDOW_TYPE_2B,
      .max_sge = engine::kMaxSegments,
      .max_sge_rd = engine::kMaxSegments,
      .max_cq = kMaxObjects,
      .max_cqe = kMaxCompletions,
      .max_mr = kMaxObjects,
      .max_pd = kMaxObjects,
      .max_qp_rd_atom = engine::kMaxReadDepth,
      .max_res_rd_atom = engine::kMaxReadDepth * kQueuePairs,
      .max_qp_init_rd_atom = engine::kMaxReadDepth,
      .atomic_cap = IBV_ATOMIC_GLOB,
      .max_mw = kMaxObjects,
      .max_mcast_grp = kMaxGroupsPerQueuePair,
      .max_mcast_qp_attach = kQueuePairs,
      .max_total_mcast_qp_attach = kMaxGroupsPerQueuePair * kQueuePairs,
      .max_ah = kMaxObjects,
      .max_srq = kMaxObjects,
      .max_srq_wr = kMaxSharedReceives,
      .max_srq_sge = engine::kMaxSegments,
      .max_pkeys = 1,
      .local_ca_ack_delay = 12,
      .phys_port_cnt = 1,
  };
  version().copy(attributes.fw_ver, sizeof attributes.fw_ver - 1);
  return attributes;
}

/// Fills a structure that the program may know in a shorter or longer form than we do.
template <typename T>
void copy_sized(void* to, size_t size, const T& from) {
  std::memset(to, 0, size);
  std::memcpy(to, &from, std::min(size, sizeof from));
}

int query_device_extended(ibv_context* context, const ibv_query_device_ex_input* /*input*/,
                          ibv_device_attr_ex* out, size_t size) {
  constexpr uint32_t kDatagramPaging = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_SRQ_RECV;
  constexpr uint32_t kUnreliablePaging = kDatagramPaging | IBV_ODP_SUPPORT_WRITE;
  constexpr uint32_t kReliablePaging = kUnreliablePaging | IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC;
  const ibv_device_attr attributes = device_attributes(context);
  copy_sized(out, size,
             ibv_device_attr_ex{
                 .orig_attr = attributes,
                 .odp_caps = {IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT,
                              {kReliablePaging, kUnreliablePaging, kDatagramPaging}},
                 .completion_timestamp_mask = INT64_MAX,
                 .hca_core_clock = 1'000'000,  // In kHz: a tick is a nanosecond.
                 .device_cap_flags_ex = attributes.device_cap_flags,
                 .phys_port_cnt_ex = 1,
             });
  return 0;
}

int query_clock(ibv_context* context, ibv_values_ex* values) {
  const auto known = check_bits("comp_mask", values->comp_mask, IBV_VALUES_MASK_RAW_CLOCK);
  Runtime& runtime = Context::of(context).runtime;
  const std::lock_guard lock(runtime);
  if (known && values->comp_mask != 0) values->raw_clock = os::to_timespec(runtime.now().time_since_epoch());
  return status_of("ibv_query_rt_values_ex", known);
}

Result<Runtime*> runtime_of_port(ibv_context* context, uint32_t port) {
  return check_port(port).and_then([&] { return attach_runtime(context); });
}

size_t gid_table_length(const Runtime& runtime) { return std::max(runtime.gids().size(), kShortestGidTable); }

ibv_port_attr port_attributes(Runtime& runtime) {
  constexpr uint8_t kWidth4x = 2, kSpeedEdr = 32, kLinkUp = 5, kLinkDisabled = 3;
  const std::lock_guard lock(runtime);
  runtime.drive();
  const engine::Counters& counters = runtime.nic().counters();
  return {
      .state = runtime.is_port_up() ? IBV_PORT_ACTIVE : IBV_PORT_DOWN,
      .max_mtu = IBV_MTU_4096,
      .active_mtu = static_cast<ibv_mtu>(mtu_code(runtime.port_mtu())),
      .gid_tbl_len = static_cast<int>(gid_table_length(runtime)),
      .port_cap_flags = IBV_PORT_CM_SUP | IBV_PORT_IP_BASED_GIDS,
      .max_msg_sz = engine::kMaxMessageBytes,
      .bad_pkey_cntr = static_cast<uint32_t>(counters.wrong_partition_key),
      .qkey_viol_cntr = static_cast<uint32_t>(counters.wrong_queue_key),
      .pkey_tbl_len = 1,
      .max_vl_num = 1,
      .active_width = kWidth4x,
      .active_speed = kSpeedEdr,
      .phys_state = runtime.is_port_up() ? kLinkUp : kLinkDisabled,
      .link_layer = IBV_LINK_LAYER_ETHERNET,
      .flags = IBV_QPF_GRH_REQUIRED,
  };
}

int query_port_sized(ibv_context* context, uint8_t port, ibv_port_attr* out, size_t size) {
  const auto fill = [&](Runtime* runtime) { copy_sized(out, size, port_attributes(*runtime)); };
  return status_of("ibv_query_port", runtime_of_port(context, port).map(fill));
}

/// An unused entry of the table is all zeros.
Result<ibv_gid_entry> gid_entry(ibv_context* context, uint32_t port, int64_t index) {
  const auto runtime = runtime_of_port(context, port);
  if (!runtime) return failure_of(runtime);
  const auto in_table = check_range("the GID index", index, 0, gid_table_length(**runtime) - 1);
  if (!in_table) return failure_of(in_table);
  const auto gids = (*runtime)->gids();
  if (static_cast<size_t>(index) >= gids.size()) return ibv_gid_entry{};
  return ibv_gid_entry{std::bit_cast<ibv_gid>(gids[index].address), static_cast<uint32_t>(index), port,
                       IBV_GID_TYPE_ROCE_V2, gids[index].interface_index};
}

}  // namespace

void install_query_calls(verbs_context& calls) {
  calls.query_port = query_port_sized;
  calls.query_device_ex = query_device_extended;
  calls.query_rt_values = query_clock;
  calls.context.ops._compat_query_device = ibv_query_device;
  calls.context.ops._compat_query_port = ibv_query_port;
}

VERBENA_BEGIN_VERBS

int ibv_query_device(ibv_context* context, ibv_device_attr* device_attr) {
  *device_attr = device_attributes(context);
  return 0;
}

int ibv_query_port(ibv_context* context, uint8_t port_num, _compat_ibv_port_attr* port_attr) {
  // Programs that call this entry may be older than port_cap_flags2.
  return query_port_sized(context, port_num, reinterpret_cast<ibv_port_attr*>(port_attr),
                          offsetof(ibv_port_attr, port_cap_flags2));
}

int ibv_query_gid(ibv_context* context, uint8_t port_num, int index, ibv_gid* gid) {
  const auto fill = [&](const ibv_gid_entry& entry) { *gid = entry.gid; };
  return minus_one_on_failure(__func__, gid_entry(context, port_num, index).map(fill));
}

int _ibv_query_gid_ex(ibv_context* context, uint32_t port_num, uint32_t gid_index, ibv_gid_entry* entry,
                      uint32_t flags, size_t entry_size) {
  const auto found =
      check_bits("flags", flags, 0).and_then([&] { return gid_entry(context, port_num, gid_index); });
  if (!found) return report("ibv_query_gid_ex", found.error());
  // Programs walk the whole table, so this is an answer, not a refusal to explain.
  if (found->port_num == 0) return errno = ENODATA;
  copy_sized(entry, entry_size, *found);
  return 0;
}

ssize_t _ibv_query_gid_table(ibv_context* context, ibv_gid_entry* entries, size_t max_entries, uint32_t flags,
                             size_t entry_size) {
  const size_t used = Context::of(context).runtime.gids().size();
  if (max_entries < used) {
    return -report("ibv_query_gid_table",
                   refuse(EINVAL, "max_entries is {}; the table has {}", max_entries, used));
  }
  for (size_t index = 0; index < used; ++index) {
    auto* entry = reinterpret_cast<ibv_gid_entry*>(reinterpret_cast<char*>(entries) + index * entry_size);
    if (const int code = _ibv_query_gid_ex(context, kPortNumber, index, entry, flags, entry_size))
      return -code;
  }
  return static_cast<ssize_t>(used);
}

int ibv_query_pkey(ibv_context* /*context*/, uint8_t port_num, int index, __be16* pkey) {
  const auto valid = check_all({check_port(port_num), check_range("the P_Key index", index, 0, 0)});
  if (valid) *pkey = htobe16(wire::kDefaultPartitionKey);
  return minus_one_on_failure(__func__, valid);
}

int ibv_get_pkey_index(ibv_context* context, uint8_t port_num, __be16 pkey) {
  __be16 only = 0;
  if (ibv_query_pkey(context, port_num, 0, &only) != 0) return -1;
  if (pkey == only) return 0;
  return minus_one_on_failure(__func__,
                              refuse(ENOENT, "P_Key {:#x} is not the port's, 0xffff", be16toh(pkey)));
}

VERBENA_END_VERBS

/// Of the private interface, where 0 is InfiniBand or RoCE v1, and 1 is RoCE v2.
VERBENA_EXPORT int ibv_query_gid_type(ibv_context* context, uint8_t port_num, unsigned index, int* type) {
  const auto fill = [&](const ibv_gid_entry& entry) {
    *type = entry.gid_type == IBV_GID_TYPE_ROCE_V2 ? 1 : 0;
  };
  return minus_one_on_failure(__func__, gid_entry(context, port_num, index).map(fill));
}

}  // namespace verbena::nic::verbs
