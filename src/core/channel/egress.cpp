#include "core/channel/egress.hpp"

#include <algorithm>
#include <utility>

#include "core/channel/credits.hpp"

namespace verbena::channel {

void Egress::push(Parcel& parcel, Outlet& outlet) {
  parcel.placed = false;
  parcel.posted = 0;
  parcel.next = parcel.next_offer = nullptr;
  (head_ == nullptr ? head_ : tail_->next) = &parcel;
  tail_ = &parcel;
  if (unadmitted_ == nullptr) unadmitted_ = &parcel;
  admit(outlet);
}

void Egress::pop(Outlet& outlet) {
  const Parcel& parcel = *std::exchange(head_, head_->next);
  if (!needs_place(parcel)) return;
  --offers_;
  outlet.offered_bytes -= parcel.size;
  admit(outlet);
}

Parcel* Egress::abandon() {
  unadmitted_ = first_open_offer_ = nullptr;
  return std::exchange(head_, nullptr);
}

void Egress::handle_grant(uint32_t credit, Outlet& outlet) {
  credit_ += credit;
  grants_seen_ += credit;
  need_ = 0;
  admit(outlet);
}

void Egress::handle_recall(Outlet& outlet) { demand(need_, outlet); }

bool Egress::handle_place(Remote place) {
  if (first_open_offer_ == nullptr) return false;
  Parcel& parcel = *std::exchange(first_open_offer_, first_open_offer_->next_offer);
  parcel.remote = place;
  parcel.placed = true;
  return true;
}

void Egress::admit(Outlet& outlet) {
  for (; unadmitted_ != nullptr; unadmitted_ = unadmitted_->next) {
    Parcel& parcel = *unadmitted_;
    if (parcel.kind != Parcel::Kind::kMessage) continue;
    if (needs_place(parcel) && offers_ >= 2 && outlet.offered_bytes >= outlet.offer_limit) return;
    const uint64_t cost = cost_of(parcel.size);
    if (cost > credit_) {
      if (need_ == 0) demand(cost, outlet);
      return;
    }
    credit_ -= cost;
    if (needs_place(parcel)) offer(parcel, outlet);
  }
}

void Egress::offer(Parcel& parcel, Outlet& outlet) {
  (first_open_offer_ == nullptr ? first_open_offer_ : last_open_offer_->next_offer) = &parcel;
  last_open_offer_ = &parcel;
  ++offers_;
  outlet.offered_bytes += parcel.size;
  outlet.control.push({RecordType::kOffer, channel_, {parcel.size}});
}

/// Gives back what is left. Otherwise many blocked senders could each sit on too little, and on all together.
void Egress::demand(uint32_t need, Outlet& outlet) {
  const uint64_t returned = std::min<uint64_t>(std::exchange(credit_, 0), UINT32_MAX);
  outlet.control.push({RecordType::kDemand, channel_, {grants_seen_, returned, need}});
  need_ = need;
}

}  // namespace verbena::channel
