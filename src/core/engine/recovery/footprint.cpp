#include "core/engine/recovery/footprint.hpp"

#include <bit>

#include "core/engine/recovery/reorder_buffer.hpp"
#include "core/engine/reliable/selective_requester.hpp"
#include "core/engine/reliable/selective_responder.hpp"

namespace verbena::engine {

double recovery_bytes_per_connection(const RecoveryConfig& config, uint32_t connections) {
  if (config.mode == Recovery::kGoBackN) return 0;
  constexpr double kPools = 2;
  const uint32_t blocks = std::max(config.pool_bits / BlockPool::kBlockBits, 2U);
  if (config.mode != Recovery::kMeloPaper) {
    const double pool = blocks * static_cast<double>(sizeof(BlockPool::Block) + sizeof(BlockPool::Index));
    return sizeof(SelectiveResponder) + sizeof(SelectiveRequester) + kPools * pool / connections;
  }
  // A block has its bits, a pointer to the next, and a place on the stack of free ones. A connection has
  // its newest holes, the PSNs at both ends of its bitmap, and pointers to the blocks there.
  const uint32_t pointer = (std::bit_width(blocks - 1) + 7) / 8;
  const double pool = blocks * (BlockPool::kBlockBits / 8.0 + 2 * pointer);
  const uint32_t psn = std::bit_width(Psn::kMask) / 8;
  return sizeof(ReorderBuffer::History) + 2 * psn + 2 * pointer + kPools * pool / connections;
}

}  // namespace verbena::engine
