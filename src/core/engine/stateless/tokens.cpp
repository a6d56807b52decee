#include "core/engine/stateless/tokens.hpp"

#include <sodium/crypto_shorthash_siphash24.h>

#include <algorithm>

#include "core/base/big_endian.hpp"

namespace verbena::engine::stateless {

Tokens::Tokens(const std::array<uint8_t, 32>& secret) {
  for (size_t i = 0; i < key_.size(); ++i) key_[i] = secret[i] ^ secret[i + key_.size()];
  revoked_.reserve(kMaxRevoked);
}

uint64_t Tokens::connection_token(const Identity& identity, uint8_t access) const {
  return tag(identity, Right::kConnection, {.address = epoch_, .length = access});
}

uint64_t Tokens::tag(const Identity& identity, Right right, const Target& target) const {
  std::array<std::byte, 46> text{};
  std::copy(identity.client_address.bytes.begin(), identity.client_address.bytes.end(), text.begin());
  store_big<3>(&text[16], raw(identity.server));
  store_big<3>(&text[19], raw(identity.client));
  store_big<3>(&text[22], identity.incarnation);
  store_big<1>(&text[25], static_cast<uint8_t>(right));
  store_big<8>(&text[26], target.address);
  store_big<4>(&text[34], target.length);
  store_big<4>(&text[38], raw(target.key));
  store_big<4>(&text[42], target.domain);
  std::array<std::byte, crypto_shorthash_siphash24_BYTES> hash{};
  crypto_shorthash_siphash24(reinterpret_cast<unsigned char*>(hash.data()),
                             reinterpret_cast<const unsigned char*>(text.data()), text.size(), key_.data());
  return load_big<8>(hash.data());
}

bool Tokens::is_revoked(uint32_t incarnation) const {
  return std::binary_search(revoked_.begin(), revoked_.end(), incarnation);
}

bool Tokens::revoke(uint32_t incarnation) {
  if (revoked_.size() == kMaxRevoked) return false;
  revoked_.insert(std::lower_bound(revoked_.begin(), revoked_.end(), incarnation), incarnation);
  return true;
}

void Tokens::change_epoch() {
  ++epoch_;
  revoked_.clear();
}

}  // namespace verbena::engine::stateless
