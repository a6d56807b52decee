#include "nic/link/fault_command.hpp"

#include <algorithm>

namespace verbena::nic::link {

bool FaultCommand::apply(std::span<const Gid> own, const Faults& initial, Outages& outages,
                         Faults& faults) const {
  const auto is_own = [&](const wire::Address& one) {
    return std::ranges::count(own, one, &Gid::address) != 0;
  };
  const bool is_named = !address || is_own(*address);
  if (kind == Kind::kCut || kind == Kind::kHeal) {
    const bool is_far_end = address && is_own(other);
    if (is_named) outages.set_cut(other, kind == Kind::kCut);
    if (is_far_end) outages.set_cut(*address, kind == Kind::kCut);
    return is_named || is_far_end;
  }
  if (!is_named) return false;
  if (kind == Kind::kReset) {
    outages.heal_all();
    faults = initial;
  } else if (kind == Kind::kSpoil) {
    faults.loss = loss.value_or(faults.loss);
    faults.reorder = reorder.value_or(faults.reorder);
    faults.duplicate = duplicate.value_or(faults.duplicate);
    faults.delay = delay.value_or(faults.delay);
  }
  return true;
}

}  // namespace verbena::nic::link
