#pragma once

#include <functional>
#include <vector>

#include "core/wire/packet.hpp"

namespace verbena::multicast {

/// Joins the consecutive packets of a WRITE that arrive together into one burst. Copied packet by packet,
/// they would leave for each member in turn, and no two could share a system call.
class BurstJoiner {
 public:
  /// `deliver` gets all that was added, in order.
  explicit BurstJoiner(std::function<void(const wire::Packet&)> deliver) : deliver_(std::move(deliver)) {}

  void add(const wire::Packet& packet);
  /// Call it when nothing more has arrived.
  void flush();

 private:
  bool continues(const wire::Packet& packet) const;

  std::function<void(const wire::Packet&)> deliver_;
  wire::Packet burst_;
  std::vector<std::byte> payload_;  ///< Empty while there is no burst.
};

}  // namespace verbena::multicast
