#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "sim/model/workload.hpp"

namespace verbena::sim {

/// The real bytes of a message whose payload is verified: its original, and a place for it at each receiver.
class Payload {
 public:
  /// The first host is the sender.
  static Result<std::unique_ptr<Payload>> make(Cluster& cluster, std::span<const NodeId> hosts,
                                               uint64_t bytes, uint64_t seed);

  wire::Key key(size_t host_index) const { return copies_[host_index].key; }
  /// Whether each receiver has the sender's bytes. Blanks theirs again.
  bool check();
  Result<> deregister(Cluster& cluster);

 private:
  struct Copy {
    NodeId host = 0;
    std::vector<std::byte> bytes;
    wire::Key key{};
  };

  std::vector<Copy> copies_;
};

}  // namespace verbena::sim
