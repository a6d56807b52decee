#include "nic/link/shm/shm_link.hpp"

#include <sys/eventfd.h>

#include <algorithm>

namespace verbena::nic::link::shm {

Result<std::unique_ptr<ShmLink>> ShmLink::open(Counters& counters, Receiver& owner) {
  auto listener = listen_at_free_slot();
  if (!listener) return failure_of(listener);
  auto poller = os::Poller::open();
  if (!poller) return failure_of(poller);
  auto link = std::make_unique<ShmLink>(std::move(*listener), std::move(*poller), counters, owner);
  if (auto added = link->poller_.add(link->listener_.socket, *link); !added) return failure_of(added);
  return link;
}

ShmLink::ShmLink(Listener listener, os::Poller poller, Counters& counters, Receiver& owner)
    : listener_(std::move(listener)), poller_(std::move(poller)), counters_(counters), owner_(owner) {}

void ShmLink::set_detour(Detour& detour) {
  detour_ = &detour;
  keep_spare();
}

void ShmLink::keep_spare() {
  if (detour_ == nullptr || spare_) return;
  if (auto spare = os::adopt(eventfd(0, EFD_CLOEXEC), "keep a descriptor")) spare_ = std::move(*spare);
}

Outbound& ShmLink::outbound(uint8_t slot) {
  Outbound*& known = outbound_by_slot_[slot];
  if (known == nullptr) {
    known =
        outbound_
            .emplace_back(std::make_unique<Outbound>(slot, listener_, detour_, poller_, counters_, owner_))
            .get();
  }
  return *known;
}

void ShmLink::handle_input() {
  for (int i = 0; i < kLastSlot; ++i) {
    auto socket = accept_caller(listener_);
    if (!socket && socket.error().code == EMFILE && spare_) {
      spare_.reset();
      socket = accept_caller(listener_);
    }
    if (!socket) return note_failure(socket.error());
    auto inbound = std::make_unique<Inbound>(std::move(*socket));
    if (auto added = poller_.add(inbound->socket(), *inbound); !added) return note_failure(added.error());
    inbound_.push_back(std::move(inbound));
  }
}

bool ShmLink::serve() {
  starved_ = false;
  poller_.dispatch();
  std::erase_if(inbound_, [&](const std::unique_ptr<Inbound>& inbound) {
    if (!inbound->has_ring()) {
      if (const auto taken = inbound->take_errand(owner_); !taken) note_failure(taken.error());
    }
    if (!inbound->finished()) return false;
    if (inbound->corrupt()) {
      ++counters_.undecodable_packets;
      owner_.explain("a peer's shared memory was overwritten, and is no longer read");
    }
    poller_.remove(inbound->socket());
    return true;
  });
  keep_spare();
  return !starved_;
}

void ShmLink::note_failure(const Error& error) {
  if (error.code == EAGAIN || error.code == ECONNRESET) return;
  starved_ |= error.code == EMFILE || error.code == ENFILE || error.code == ENOMEM;
  if (std::exchange(explained_, error.code) != error.code) owner_.explain(error.message);
}

void ShmLink::set_sleeping(bool sleeping) {
  for (const auto& inbound : inbound_) inbound->set_sleeping(sleeping);
  if (!sleeping) return;
  for (const auto& outbound : outbound_) outbound->watch_for_room();
}

void ShmLink::handle_timers(Time now) {
  for (const auto& outbound : outbound_) outbound->handle_timer(now);
}

Time ShmLink::next_deadline() const {
  Time deadline = kNever;
  for (const auto& outbound : outbound_) deadline = std::min(deadline, outbound->next_deadline());
  return deadline;
}

}  // namespace verbena::nic::link::shm
