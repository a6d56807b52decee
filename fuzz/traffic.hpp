#pragma once

#include <functional>

#include "core/wire/packet.hpp"
#include "input.hpp"

namespace verbena::fuzz {

/// May change a packet on its way. False drops it. A new payload must last until the next call.
using Damage = std::function<bool(wire::Packet& packet)>;

/// Runs two engines, joined by RC, UC and UD queue pairs, on the work that `input` chooses. Requires that no
/// request completes twice, and that memory which peers may not write stays as it is.
void run_traffic(Input& input, const Damage& damage, uint32_t max_burst = 1);

}  // namespace verbena::fuzz
