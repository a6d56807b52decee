#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

// What a kernel driver would put in /sys.
namespace verbena::nic::preload {

/// By absolute path, without the final newline.
using FileTexts = std::map<std::string, std::string, std::less<>>;

/// Every file, for devices that are up and have counted nothing.
FileTexts resting_sysfs_files();

/// Whether a file of this name can change while the process has a device open. Takes no lock or memory.
bool is_changing_sysfs_name(std::string_view name);

/// What a file says at this moment in this process, or nothing if there is none. Call it without the lock.
std::optional<std::string> read_sysfs_file(std::string_view path);

}  // namespace verbena::nic::preload
