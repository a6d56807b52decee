#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "core/base/ring.hpp"
#include "core/engine/work.hpp"

namespace verbena::engine {

class QueuePair;

/// Owns the queue pairs, by number.
class QueuePairTable {
 public:
  QueuePairTable(uint32_t first, uint32_t count);
  ~QueuePairTable();

  QueuePair* find(Qpn number) const {
    const uint32_t index = wire::raw(number) - first_;
    return index < slots_.size() ? slots_[index].get() : nullptr;
  }
  std::vector<QueuePair*> all() const;

  /// Takes a free number, which add() must then be given. Nothing if all are in use.
  std::optional<Qpn> take_number();
  QueuePair* add(std::unique_ptr<QueuePair> queue_pair);
  void remove(Qpn number);

 private:
  uint32_t first_;
  uint32_t count_;
  std::vector<std::unique_ptr<QueuePair>> slots_;
  Ring<Qpn> free_;
};

}  // namespace verbena::engine
