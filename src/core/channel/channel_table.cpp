#include "core/channel/channel_table.hpp"

#include <cerrno>
#include <utility>

namespace verbena::channel {

Result<Duplex*> ChannelTable::add_own() {
  if (next_own_ > UINT32_MAX - 2) return refuse(EMFILE, "the connection is out of channel numbers");
  ++own_count_;
  return add(std::exchange(next_own_, next_own_ + 2));
}

Result<Duplex*> ChannelTable::add_peers(ChannelId id) {
  if (is_own(id) || id <= last_of_peer_)
    return refuse(EPROTO, "an opening of channel {}, which is not its next", id);
  last_of_peer_ = id;
  return add(id);
}

void ChannelTable::erase(ChannelId id) {
  if (is_own(id)) --own_count_;
  cache_[id % cache_.size()] = nullptr;
  channels_.erase(id);
}

void ChannelTable::clear() {
  cache_ = {};
  channels_.clear();
}

}  // namespace verbena::channel
