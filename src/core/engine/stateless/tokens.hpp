#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "core/wire/stateless.hpp"

namespace verbena::engine::stateless {

using namespace wire::stateless;

/// Names one connection. Every put and get carries it.
struct Identity {
  wire::Qpn server{};
  wire::Qpn client{};
  wire::Address client_address;
  uint32_t incarnation = 0;
};

enum class Right : uint8_t { kRemoteKeys, kFill, kFetch, kQueues, kConnection };

/// Issues and checks a server's keyed hashes. A packet's token is its connection's, XOR the tag of its
/// target.
///
/// Closed connections are listed. When the list is full the epoch changes, which voids every connection's
/// token; the open ones get a new one from the host software. Tags outlast epochs, and are useless alone.
class Tokens {
 public:
  static constexpr size_t kMaxRevoked = 1024;

  explicit Tokens(const std::array<uint8_t, 32>& secret);

  uint64_t connection_token(const Identity& identity, uint8_t access) const;
  uint64_t tag(const Identity& identity, Right right, const Target& target = {}) const;

  bool is_revoked(uint32_t incarnation) const;
  /// False if the list is full.
  bool revoke(uint32_t incarnation);
  void change_epoch();

 private:
  std::array<uint8_t, 16> key_{};
  uint64_t epoch_ = 0;
  std::vector<uint32_t> revoked_;  ///< Sorted.
};

}  // namespace verbena::engine::stateless
