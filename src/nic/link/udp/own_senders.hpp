#pragma once

#include <sys/types.h>

#include <map>

#include "core/base/time.hpp"
#include "core/wire/packet.hpp"

namespace verbena::nic::link::udp {

/// Tells the datagrams of one user's processes from others on this host, by who owns the socket at their
/// source.
class OwnSenders {
 public:
  explicit OwnSenders(uid_t user) : user_(user) {}

  /// A socket that has closed is judged as it last was. One that was never seen is not ours.
  bool sent(const wire::Path& path, Time now);

 private:
  struct Verdict {
    bool is_own = false;
    Time good_until;
  };

  uid_t user_;
  std::map<std::pair<wire::Address, uint16_t>, Verdict> verdicts_;
};

}  // namespace verbena::nic::link::udp
