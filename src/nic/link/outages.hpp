#pragma once

#include <set>

#include "core/wire/address.hpp"

namespace verbena::nic::link {

/// The peers that a port cannot exchange packets with: all while it is down, and those that it is cut from.
class Outages {
 public:
  bool blocks(const wire::Address& peer) const { return any_ && (!is_up_ || cuts_.contains(peer)); }
  bool is_up() const { return is_up_; }
  const std::set<wire::Address>& cuts() const { return cuts_; }

  void set_up(bool up) {
    is_up_ = up;
    update();
  }
  void set_cut(const wire::Address& peer, bool cut) {
    cut ? void(cuts_.insert(peer)) : void(cuts_.erase(peer));
    update();
  }
  void heal_all() {
    cuts_.clear();
    update();
  }

 private:
  void update() { any_ = !is_up_ || !cuts_.empty(); }

  bool any_ = false;
  bool is_up_ = true;
  std::set<wire::Address> cuts_;
};

}  // namespace verbena::nic::link
