#pragma once

#include <map>
#include <optional>
#include <vector>

#include "hosted/exchange/exchange.hpp"

namespace verbena::hosted {

/// Which processes of one host have the device open, and so which of them a packet is for.
class Slots {
 public:
  /// Slots are given out in turn, so that a late packet for one process misses the next.
  std::optional<uint32_t> take();
  /// Also ends its claims.
  void give_back(uint32_t slot);
  /// Slot 0 stands for any.
  std::optional<uint64_t> incarnation(uint32_t slot) const;

  bool claim(uint64_t service, uint32_t slot) { return services_.emplace(service, slot).second; }
  void release(uint64_t service) { services_.erase(service); }

  /// Whether the packet is for a program, and not for the host's own traffic.
  static bool is_for_programs(const wire::Packet& packet) {
    return packet.destination_qp == wire::kManagementQp ||
           raw(packet.destination_qp) >> kSlotShift >= kFirstSlot;
  }
  bool is_for(uint32_t slot, const wire::Packet& packet) const;

 private:
  std::map<uint32_t, uint64_t> incarnations_;  ///< By slot.
  std::map<uint64_t, uint32_t> services_;
  uint32_t taken_ = 0;
};

}  // namespace verbena::hosted
