#include "nic/link/udp/own_senders.hpp"

#include <algorithm>
#include <cerrno>

#include "nic/link/socket_table.hpp"

namespace verbena::nic::link::udp {

bool OwnSenders::sent(const wire::Path& path, Time now) {
  constexpr size_t kMostVerdicts = 4096;
  constexpr Duration kVerdictLasts = std::chrono::milliseconds(20);
  if (verdicts_.size() == kMostVerdicts) verdicts_.clear();
  Verdict& verdict = verdicts_[{path.source, path.source_port}];
  if (now < verdict.good_until) return verdict.is_own;
  verdict.good_until = now + kVerdictLasts;

  const int saved = errno;
  std::vector<BoundSocket> sockets = list_sockets("udp").value_or(std::vector<BoundSocket>());
  errno = saved;
  std::erase_if(sockets, [&](const BoundSocket& socket) {
    return socket.port != path.source_port || !socket.covers(path.source);
  });
  if (!sockets.empty()) {
    verdict.is_own =
        std::ranges::all_of(sockets, [&](const BoundSocket& socket) { return socket.user == user_; });
  }
  return verdict.is_own;
}

}  // namespace verbena::nic::link::udp
