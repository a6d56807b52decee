#pragma once

#include <algorithm>
#include <cerrno>
#include <map>
#include <span>
#include <vector>

#include "core/base/result.hpp"
#include "core/engine/work.hpp"

namespace verbena::engine {

/// Which UD queue pairs are attached to each multicast address.
class Groups {
 public:
  std::span<const Qpn> members(const wire::Address& group) const {
    const auto found = groups_.find(group);
    return found == groups_.end() ? std::span<const Qpn>() : found->second;
  }

  /// Attaching twice is the same as once.
  void attach(Qpn member, const wire::Address& group) {
    std::vector<Qpn>& members = groups_[group];
    if (std::find(members.begin(), members.end(), member) == members.end()) members.push_back(member);
  }

  bool detach(Qpn member, const wire::Address& group) {
    const auto found = groups_.find(group);
    if (found == groups_.end() || std::erase(found->second, member) == 0) return false;
    if (found->second.empty()) groups_.erase(found);
    return true;
  }

  void detach_all(Qpn member) {
    for (auto& group : groups_) std::erase(group.second, member);
    std::erase_if(groups_, [](const auto& group) { return group.second.empty(); });
  }

 private:
  std::map<wire::Address, std::vector<Qpn>> groups_;
};

}  // namespace verbena::engine
