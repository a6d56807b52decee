#include "nic/preload/virtual_files.hpp"

#include <fmt/core.h>
#include <net/if.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <map>
#include <string_view>

#include "core/base/version.hpp"
#include "nic/verbs/port.hpp"

namespace verbena::nic::verbs {
namespace {

constexpr std::array<std::string_view, 3> kVirtualRoots = {"/sys/class/infiniband", "/sys/class/misc/rdma_cm",
                                                           "/dev/infiniband"};

using FileTexts = std::map<std::string, std::string, std::less<>>;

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

void add_port_files(const std::string& port, FileTexts& files) {
  const bool up = is_port_up(0);
  files[port + "state"] = up ? "4: ACTIVE" : "1: DOWN";
  files[port + "phys_state"] = up ? "5: LinkUp" : "3: Disabled";
  files[port + "link_layer"] = "Ethernet";
  files[port + "rate"] = "100 Gb/sec (4X EDR)";
  files[port + "lid"] = files[port + "sm_lid"] = "0x0";
  files[port + "pkeys/0"] = "0xffff";
  const auto table = gid_table(0);
  const wire::Address unused;
  for (size_t index = table.size(); index < kShortestGidTable; ++index) {
    files[fmt::format("{}gids/{}", port, index)] = colon_groups(&unused, sizeof unused);
  }
  for (size_t index = 0; index < table.size(); ++index) {
    files[fmt::format("{}gids/{}", port, index)] = colon_groups(&table[index].address, sizeof(wire::Address));
    files[fmt::format("{}gid_attrs/types/{}", port, index)] = "RoCE v2";
    files[fmt::format("{}gid_attrs/ndevs/{}", port, index)] = interface_name(table[index].interface_index);
  }
}

FileTexts virtual_file_texts() {
  FileTexts files = {
      {kRdmaCmPath, ""},
      {"/dev/infiniband/uverbs0", ""},
      {"/sys/class/misc/rdma_cm/abi_version", "4"},
      {"/sys/class/infiniband_verbs/abi_version", "6"},
      {"/sys/class/infiniband_verbs/uverbs0/ibdev", device_name(0)},
  };
  const std::string device = fmt::format("/sys/class/infiniband/{}/", device_name(0));
  const uint64_t guid = node_guid(0);
  const uint32_t ifindex = gid_table(0).front().interface_index;
  files[device + "node_guid"] = files[device + "sys_image_guid"] = colon_groups(&guid, sizeof guid);
  files[device + "node_type"] = "1: CA";
  files[device + "node_desc"] = files[device + "board_id"] = "Verbena";
  files[device + "fw_ver"] = version();
  files[device + "device/numa_node"] = "-1";
  files[device + "device/net/" + interface_name(ifindex) + "/ifindex"] = std::to_string(ifindex);
  add_port_files(device + "ports/1/", files);
  return files;
}

std::string without_extra_slashes(std::string path) {
  const auto doubled = [](char left, char right) { return left == '/' && right == '/'; };
  path.erase(std::unique(path.begin(), path.end(), doubled), path.end());
  if (path.ends_with('/')) path.pop_back();
  return path;
}

std::optional<VirtualFile> look_up_virtual_file(const std::string& path) {
  const FileTexts files = virtual_file_texts();
  if (const auto file = files.find(path); file != files.end()) {
    if (path.starts_with("/dev/")) return VirtualFile{path, S_IFCHR | 0666};
    return VirtualFile{path, S_IFREG | 0444, file->second + '\n'};
  }
  VirtualFile directory{path, S_IFDIR | 0555};
  const std::string prefix = path + '/';
  for (auto file = files.lower_bound(prefix); file != files.end() && file->first.starts_with(prefix);
       ++file) {
    std::string name = file->first.substr(prefix.size());
    name.resize(std::min(name.size(), name.find('/')));
    if (directory.names.empty() || directory.names.back() != name) directory.names.push_back(name);
  }
  if (directory.names.empty()) return std::nullopt;
  return directory;
}

}  // namespace

std::optional<VirtualFile> find_virtual_file(const char* path) {
  const auto below = [&](std::string_view root) { return std::strncmp(path, root.data(), root.size()) == 0; };
  if (path == nullptr || std::none_of(kVirtualRoots.begin(), kVirtualRoots.end(), below)) return std::nullopt;
  const int saved_errno = errno;
  auto file = look_up_virtual_file(without_extra_slashes(path));
  errno = saved_errno;
  return file;
}

}  // namespace verbena::nic::verbs
