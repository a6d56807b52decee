#pragma once

#include <optional>
#include <type_traits>

#include "nic/link/config.hpp"

namespace verbena::nic::link {

/// What `verbena fault` asks of each running device. It crosses to the process as these bytes.
struct FaultCommand {
  enum class Kind : uint8_t {
    kCut,
    kHeal,
    kPortDown,
    kPortUp,
    kSpoil,  ///< Changes those of the shares and the delay that are given.
    kReset,  ///< Undoes all earlier commands.
  };

  Kind kind = Kind::kReset;
  std::optional<wire::Address> address;  ///< Of the devices that it is for. Nothing: all.
  wire::Address other;                   ///< The far end of the path, for kCut and kHeal.
  std::optional<double> loss;
  std::optional<double> reorder;
  std::optional<double> duplicate;
  std::optional<Duration> delay;
};
static_assert(std::is_trivially_copyable_v<FaultCommand>);

}  // namespace verbena::nic::link
