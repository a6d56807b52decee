#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.hpp"
#include "core/engine/config.hpp"
#include "core/engine/congestion/config.hpp"
#include "nic/link/config.hpp"
#include "nic/runtime/planned_fault.hpp"

namespace verbena::nic::runtime {

/// One NIC of a process.
struct Device {
  std::string name;
  std::optional<wire::Address> address;
};

inline constexpr size_t kMaxDevices = 16;

/// What --strict checks. Each is a file in nic/verbs/strict/rules.
inline constexpr std::array<std::string_view, 9> kStrictRules = {
    "buffer-changed", "buffer-released", "cq-overrun",      "iova-offset", "memlock",
    "missing-fence",  "read-depth",      "send-queue-full", "stale-key"};

/// The options of `verbena run`. A program gets them through its environment.
struct Options {
  std::vector<Device> devices;  ///< Those of --device.
  std::string device_name = "verbena0";
  link::Config link;
  /// The runtime fills in the queue-pair numbers, the MTU and the linger time.
  engine::NicConfig nic;
  engine::congestion::Config congestion =
      engine::congestion::real_network_config();  ///< For connections over UDP.
  std::string counters_path;
  std::vector<PlannedFault> planned_faults;
  bool strict = false;
  std::vector<std::string> exempt_rules;
  bool adverse_timing = false;
  uint32_t part_id = 1;  ///< The vendor_part_id that the device reports.
};

struct OptionSpec {
  std::string_view name;      ///< "--loss"
  std::string_view variable;  ///< "VERBENA_LOSS"
  std::string_view value;     ///< What the help calls the value. Empty for a flag, whose text is "1" or "0".
  std::string_view help;
  Result<> (*parse)(std::string_view text, Options& options);
};

std::span<const OptionSpec> option_table();

/// The items of a list with `separator` between them, empty ones too.
std::vector<std::string_view> list_items(std::string_view text, char separator);

/// An error names the variable. An empty variable counts as unset.
Result<Options> options_from_environment();

/// The options of each device of this process, with its name and its address. In the names of files, "%p"
/// becomes the process id and "%d" the device's name.
std::vector<Options> options_by_device(const Options& options);

}  // namespace verbena::nic::runtime
