#pragma once

#include <algorithm>
#include <cstdint>

#include "core/base/result.hpp"
#include "core/engine/attributes.hpp"
#include "core/wire/timeout.hpp"

namespace verbena::engine {

const char* state_name(State state);

/// The attributes that a change of state needs, without kState.
uint32_t required_attributes(QueuePairType type, State from, State to);

/// Whether the specification allows this modification, and its values are in range.
Result<> check_modification(QueuePairType type, State from, const Attributes& wanted, uint32_t mask,
                            uint32_t port_mtu);

void apply_modification(Attributes& current, const Attributes& wanted, uint32_t mask);

/// When a wait for an acknowledgement that starts now ends.
inline Time timeout_after(Time now, uint8_t code, Duration least) {
  return code == 0 ? kNever : now + std::max(wire::timeout_duration(code), least);
}

Duration rnr_delay(uint8_t code);
inline constexpr uint8_t kRnrRetryForEver = 7;

}  // namespace verbena::engine
