#pragma once

#include <cstdint>

#include "core/engine/config.hpp"
#include "core/wire/hello.hpp"

namespace verbena::engine {

/// The wire::Feature bits that a NIC offers for a connection, whose stateless server it would be or not.
constexpr uint32_t offered_features(const NicConfig& config, bool would_serve) {
  uint32_t features = wire::kHoldsPeerState;
  if (config.recovery.mode != Recovery::kGoBackN) features |= wire::kSelectiveRecovery;
  if (config.recovery.mode == Recovery::kSelective || config.recovery.mode == Recovery::kIrn)
    features |= wire::kSelectiveAcks;
  if (would_serve) features |= wire::kWantsStateless;
  return features;
}

}  // namespace verbena::engine
