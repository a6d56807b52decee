#pragma once

#include <cstdint>

#include "core/engine/config.hpp"
#include "core/engine/counters.hpp"
#include "core/engine/key_table.hpp"
#include "core/engine/scheduling/tx_queue.hpp"
#include "core/engine/stateless/recent_packets.hpp"
#include "core/engine/stateless/tokens.hpp"

namespace verbena::engine::stateless {

/// The packet path of a stateless server: it answers a put or a get from the packet alone. It has no way to
/// reach a queue pair, and its size is fixed.
class Server {
 public:
  Server(const NicConfig& config, const KeyTable& keys, TxQueues& tx_queues, Host& host, Counters& counters);

  void handle_request(const wire::Packet& packet);

  // For the host software.

  uint32_t next_incarnation() { return ++incarnations_ & wire::Psn::kMask; }
  Context context_for(const Identity& identity, Domain domain, uint8_t access) const;
  const Tokens& tokens() const { return tokens_; }
  void revoke(uint32_t incarnation);
  /// Makes every client ask for a new token.
  void revoke_all();

  size_t bytes() const { return sizeof *this + recent_.bytes() + Tokens::kMaxRevoked * sizeof(uint32_t); }

 private:
  bool is_authentic(const wire::Packet& packet, const DataHeader& header) const;
  void serve(const wire::Packet& packet, DataHeader& header);
  /// Checks the right to the whole target, and finds this packet's part of it.
  Verdict find_bytes(const wire::Packet& packet, const DataHeader& header, std::byte*& bytes);
  Verdict deny(const wire::Packet& packet, const DataHeader& header);
  /// `bytes` are those of a get that is done.
  void answer(const wire::Packet& request, DataHeader& header, Verdict verdict,
              const std::byte* bytes = nullptr);

  const NicConfig& config_;
  const KeyTable& keys_;
  TxQueues& tx_queues_;
  Host& host_;
  Counters& counters_;
  Tokens tokens_;
  RecentPackets recent_;
  uint64_t epoch_began_ = 0;
  uint32_t incarnations_ = 0;
};

}  // namespace verbena::engine::stateless
