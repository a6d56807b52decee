#include "nic/preload/sysfs_files.hpp"

#include <fmt/core.h>
#include <net/if.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "core/base/version.hpp"
#include "nic/runtime/runtime.hpp"
#include "nic/verbs/port.hpp"

namespace verbena::nic::preload {
namespace {

/// A file of a port, and the counters of ours whose sum it shows.
struct CounterFile {
  std::string_view path;
  std::array<std::string_view, 2> counters{};
  uint64_t unit = 1;
};

/// The names in hw_counters are those of mlx5 and Soft-RoCE.
constexpr CounterFile kCounterFiles[] = {
    {"counters/port_xmit_data", {"bytes_sent"}, 4},
    {"counters/port_rcv_data", {"bytes_received"}, 4},
    {"counters/port_xmit_packets", {"packets_sent"}},
    {"counters/port_rcv_packets", {"packets_received"}},
    {"counters/port_xmit_discards", {"packets_undeliverable"}},
    {"counters/port_rcv_errors", {"icrc_errors", "undecodable_packets"}},
    {"counters/port_rcv_constraint_errors", {"wrong_partition_key"}},
    {"hw_counters/sent_pkts", {"packets_sent"}},
    {"hw_counters/rcvd_pkts", {"packets_received"}},
    {"hw_counters/duplicate_request", {"duplicates_received"}},
    {"hw_counters/out_of_sequence", {"out_of_order_received"}},
    {"hw_counters/out_of_seq_request", {"out_of_order_received"}},
    {"hw_counters/out_of_buffer", {"rnr_naks_sent", "dropped_without_receive"}},
    {"hw_counters/send_rnr_err", {"rnr_naks_sent"}},
    {"hw_counters/rcvd_rnr_err", {"rnr_naks_received"}},
    {"hw_counters/rnr_nak_retry_err", {"rnr_naks_received"}},
    {"hw_counters/packet_seq_err", {"naks_received", "selective_naks_received"}},
    {"hw_counters/local_ack_timeout_err", {"timeouts"}},
    {"hw_counters/resp_remote_access_errors", {"access_errors"}},
    {"hw_counters/rx_icrc_encapsulated", {"icrc_errors"}},
    // Faults of a cable or an InfiniBand link, which monitors expect to find.
    {"counters/symbol_error"},
    {"counters/link_downed"},
    {"counters/link_error_recovery"},
    {"counters/local_link_integrity_errors"},
    {"counters/excessive_buffer_overrun_errors"},
    {"counters/port_rcv_remote_physical_errors"},
    {"counters/port_rcv_switch_relay_errors"},
    {"counters/port_xmit_constraint_errors"},
    {"counters/port_xmit_wait"},
    {"counters/VL15_dropped"},
};

/// Groups of four hexadecimal digits with colons between, as sysfs writes GIDs and GUIDs.
std::string colon_groups(const void* data, size_t size) {
  std::string text;
  for (size_t index = 0; index < size; ++index) {
    if (index != 0 && index % 2 == 0) text += ':';
    text += fmt::format("{:02x}", static_cast<const uint8_t*>(data)[index]);
  }
  return text;
}

std::string interface_name(uint32_t ifindex) {
  std::array<char, IF_NAMESIZE> name{};
  return if_indextoname(ifindex, name.data()) != nullptr ? name.data() : "lo";
}

std::string device_folder(size_t device) {
  return "/sys/class/infiniband/" + verbs::device_name(device) + '/';
}

std::string port_folder(size_t device) { return device_folder(device) + "ports/1/"; }

void set_changing_files(const std::string& port, bool up, std::span<const CounterValue> values,
                        FileTexts& files) {
  files[port + "state"] = up ? "4: ACTIVE" : "1: DOWN";
  files[port + "phys_state"] = up ? "5: LinkUp" : "3: Disabled";
  for (const CounterFile& file : kCounterFiles) {
    uint64_t sum = 0;
    for (const CounterValue& each : values) sum += std::ranges::count(file.counters, each.name) * each.value;
    files[port + std::string(file.path)] = std::to_string(sum / file.unit);
  }
}

void add_port_files(const std::string& port, std::span<const link::Gid> gids, FileTexts& files) {
  set_changing_files(port, true, {}, files);
  files[port + "link_layer"] = "Ethernet";
  files[port + "rate"] = "100 Gb/sec (4X EDR)";
  files[port + "cap_mask"] = "0x04010000";
  files[port + "lid"] = files[port + "sm_lid"] = "0x0";
  files[port + "lid_mask_count"] = files[port + "sm_sl"] = "0";
  files[port + "pkeys/0"] = "0xffff";
  for (size_t index = 0; index < std::max(gids.size(), verbs::kShortestGidTable); ++index) {
    const link::Gid gid = index < gids.size() ? gids[index] : link::Gid{};
    files[fmt::format("{}gids/{}", port, index)] = colon_groups(&gid.address, sizeof gid.address);
    if (index >= gids.size()) continue;
    files[fmt::format("{}gid_attrs/types/{}", port, index)] = "RoCE v2";
    files[fmt::format("{}gid_attrs/ndevs/{}", port, index)] = interface_name(gid.interface_index);
  }
}

void add_device_files(size_t index, FileTexts& files) {
  const std::string device = device_folder(index);
  const std::vector<link::Gid> gids = verbs::gid_table(index);
  const uint64_t guid = verbs::node_guid(index);
  const uint32_t ifindex = gids.front().interface_index;
  files[fmt::format("/sys/class/infiniband_verbs/uverbs{}/ibdev", index)] = verbs::device_name(index);
  files[device + "node_guid"] = files[device + "sys_image_guid"] = colon_groups(&guid, sizeof guid);
  files[device + "node_type"] = "1: CA";
  files[device + "node_desc"] = files[device + "board_id"] = files[device + "hca_type"] = "Verbena";
  files[device + "fw_ver"] = version();
  files[device + "device/numa_node"] = "-1";
  files[device + "device/net/" + interface_name(ifindex) + "/ifindex"] = std::to_string(ifindex);
  add_port_files(port_folder(index), gids, files);
}

}  // namespace

FileTexts resting_sysfs_files() {
  FileTexts files = {{"/sys/class/misc/rdma_cm/abi_version", "4"},
                     {"/sys/class/infiniband_verbs/abi_version", "6"}};
  for (size_t index = 0, count = verbs::device_count(); index < count; ++index)
    add_device_files(index, files);
  return files;
}

bool is_changing_sysfs_name(std::string_view name) {
  const auto has_name = [&](const CounterFile& file) {
    return file.path.substr(file.path.find('/') + 1) == name;
  };
  return runtime::Runtime::current() != nullptr &&
         (name == "state" || name == "phys_state" || std::ranges::any_of(kCounterFiles, has_name));
}

std::optional<std::string> read_sysfs_file(std::string_view path) {
  FileTexts files = resting_sysfs_files();
  for (size_t index = 0, count = verbs::device_count(); index < count; ++index) {
    runtime::Runtime* runtime = runtime::Runtime::current(index);
    if (runtime == nullptr || !is_changing_sysfs_name(path.substr(path.rfind('/') + 1))) continue;
    const std::lock_guard lock(*runtime);
    set_changing_files(port_folder(index), runtime->is_port_up(), runtime->counters(), files);
  }
  const auto found = files.find(path);
  return found == files.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace verbena::nic::preload
