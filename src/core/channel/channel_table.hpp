#pragma once

#include <array>
#include <unordered_map>

#include "core/channel/ingress.hpp"

namespace verbena::channel {

enum class Side : uint8_t { kConnecting, kAccepting };

struct Duplex {
  Duplex(SharedIngress& shared, CreditPeer& peer, ChannelId id) : egress(id), ingress(shared, peer, id) {}

  Egress egress;
  Ingress ingress;
  bool close_sent = false;
};

/// A connection's open channels. The connecting side numbers its own with rising odd numbers, and the other
/// side with even ones, so none is used twice.
class ChannelTable {
 public:
  ChannelTable(Side side, SharedIngress& shared, CreditPeer& peer)
      : shared_(shared), peer_(peer), next_own_(side == Side::kConnecting ? 1 : 2) {}

  size_t size() const { return channels_.size(); }
  uint32_t own_count() const { return own_count_; }
  auto begin() { return channels_.begin(); }
  auto end() { return channels_.end(); }

  /// Null if it is not open.
  Duplex* find(ChannelId id) {
    Duplex*& cached = cache_[id % cache_.size()];
    if (cached != nullptr && cached->egress.channel() == id) return cached;
    const auto found = channels_.find(id);
    return found == channels_.end() ? nullptr : cached = &found->second;
  }

  Result<Duplex*> add_own();
  Result<Duplex*> add_peers(ChannelId id);
  void erase(ChannelId id);
  void clear();

 private:
  bool is_own(ChannelId id) const { return id % 2 == next_own_ % 2; }
  Duplex* add(ChannelId id) { return &channels_.try_emplace(id, shared_, peer_, id).first->second; }

  SharedIngress& shared_;
  CreditPeer& peer_;
  std::unordered_map<ChannelId, Duplex> channels_;
  std::array<Duplex*, 512> cache_{};
  ChannelId next_own_;
  ChannelId last_of_peer_ = 0;
  uint32_t own_count_ = 0;
};

}  // namespace verbena::channel
