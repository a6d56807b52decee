#include "core/channel/egress.hpp"

#include <algorithm>
#include <utility>

#include "core/channel/credits.hpp"

namespace verbena::channel {

void Egress::push(Submission& submission, SharedEgress& shared) {
  submission.placed = false;
  submission.posted = 0;
  submission.next = submission.next_offer = nullptr;
  (head_ == nullptr ? head_ : tail_->next) = &submission;
  tail_ = &submission;
  if (unadmitted_ == nullptr) unadmitted_ = &submission;
  admit(shared);
}

void Egress::pop(SharedEgress& shared) {
  const Submission& submission = *std::exchange(head_, head_->next);
  if (!needs_place(submission)) return;
  if (--offers_ == 0) shared.offering_weights[share.priority] -= share.weight;
  offered_bytes_ -= submission.size;
  admit(shared);
}

Submission* Egress::abandon() {
  unadmitted_ = first_open_offer_ = nullptr;
  return std::exchange(head_, nullptr);
}

void Egress::handle_grant(uint32_t credit, SharedEgress& shared) {
  credit_ += credit;
  grants_seen_ += credit;
  need_ = 0;
  admit(shared);
}

void Egress::handle_recall(SharedEgress& shared) { demand(need_, shared); }

bool Egress::handle_place(Remote place) {
  if (first_open_offer_ == nullptr) return false;
  Submission& submission = *std::exchange(first_open_offer_, first_open_offer_->next_offer);
  submission.remote = place;
  submission.placed = true;
  return true;
}

void Egress::admit(SharedEgress& shared) {
  for (; unadmitted_ != nullptr; unadmitted_ = unadmitted_->next) {
    Submission& submission = *unadmitted_;
    if (submission.kind != Submission::Kind::kMessage) continue;
    if (needs_place(submission) && !may_offer(shared)) return;
    const uint64_t cost = cost_of(submission.size);
    if (cost > credit_) {
      if (need_ == 0) demand(cost, shared);
      return;
    }
    credit_ -= cost;
    if (needs_place(submission)) offer(submission, shared);
  }
}

bool Egress::may_offer(const SharedEgress& shared) const {
  return offers_ < 2 ||
         offered_bytes_ < shared.offer_limit * share.weight / shared.offering_weights[share.priority];
}

void Egress::offer(Submission& submission, SharedEgress& shared) {
  (first_open_offer_ == nullptr ? first_open_offer_ : last_open_offer_->next_offer) = &submission;
  last_open_offer_ = &submission;
  if (offers_++ == 0) shared.offering_weights[share.priority] += share.weight;
  offered_bytes_ += submission.size;
  shared.control.push({RecordType::kOffer, channel_, {submission.size}});
}

/// Gives back what is left. Otherwise many blocked senders could each sit on too little, and on all together.
void Egress::demand(uint32_t need, SharedEgress& shared) {
  const uint64_t returned = std::min<uint64_t>(std::exchange(credit_, 0), UINT32_MAX);
  shared.control.push({RecordType::kDemand, channel_, {grants_seen_, returned, need}});
  need_ = need;
}

}  // namespace verbena::channel
