#pragma once

#include <optional>
#include <type_traits>

#include "nic/link/addresses.hpp"
#include "nic/link/config.hpp"
#include "nic/link/outages.hpp"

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

  /// Changes the cuts and the faults of a port with these addresses. False if it is not for that port.
  bool apply(std::span<const Gid> own, const Faults& initial, Outages& outages, Faults& faults) const;
};
static_assert(std::is_trivially_copyable_v<FaultCommand>);

}  // namespace verbena::nic::link
