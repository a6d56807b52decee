#include "core/channel/credits.hpp"

#include <algorithm>
#include <cerrno>
#include <utility>

namespace verbena::channel {
namespace {

/// Looking for surplus credit visits every active account, so it rests this long for each afterwards.
constexpr Duration kReclaimRest{200};

/// A peer that is heard may only be slow, so it gets this many stall times to use its credit.
constexpr uint8_t kMaxIdleLooks = 10;

constexpr uint64_t left_of(uint64_t total, uint64_t used) { return total - std::min(total, used); }

}  // namespace

// DDIO has two of a Xeon's 11 to 20 ways. A sixteenth of the cache stays within them, with room for the
// conflicts of a set-associative cache.
uint64_t budget_for_cache(uint64_t cache_bytes) {
  return std::clamp<uint64_t>(cache_bytes / 16, 256 << 10, 16 << 20);
}

uint64_t CreditPool::fair_share() const {
  if (!limited()) return settings_.window;
  return std::clamp<uint64_t>(settings_.budget / std::max(sharing_, 1U), 1, settings_.window);
}

bool CreditPool::stalled(const Account& account) {
  return account.peer_->silent_ || account.idle_looks_ == kMaxIdleLooks;
}

uint64_t CreditPool::counted(const Account& account) {
  const uint64_t with_peer = stalled(account) ? 0 : account.unspent_ + account.in_transit_;
  return with_peer + account.ready_ - account.written_off_;
}

template <typename Change>
void CreditPool::update(Account& account, Change change) {
  held_ -= counted(account);
  backlog_ -= account.ready_ - account.written_off_;
  change();
  held_ += counted(account);
  backlog_ += account.ready_ - account.written_off_;
}

void CreditPool::open(Account& account) {
  update(account, [&] { account.unspent_ = account.granted_ = initial_credit(); });
}

void CreditPool::retire(Account& account) {
  update(account, [&] { account.unspent_ = account.in_transit_ = account.need_ = 0; });
  account.retired_ = true;
  waiting_.erase(account);
  short_of_credit_ = !waiting_.empty();
}

void CreditPool::close(Account& account) {
  retire(account);
  update(account, [&] { account.ready_ = account.written_off_ = 0; });
  deactivate(account);
}

void CreditPool::hear(CreditPeer& peer) {
  peer.heard_ = true;
  if (!peer.silent_) return;
  peer.silent_ = false;
  recount();
}

Result<> CreditPool::spend(Account& account, uint64_t cost) {
  if (cost > account.unspent_) {
    return refuse(EPROTO, "channel {} spent {} bytes of credit and had {}", account.channel_, cost,
                  account.unspent_);
  }
  account.unspent_ -= cost;
  account.in_transit_ += cost;
  account.last_cost_ = cost;
  account.used_ = true;
  return {};
}

void CreditPool::arrive(Account& account, uint64_t cost) {
  update(account, [&] {
    account.idle_looks_ = 0;
    account.in_transit_ -= cost;
    account.ready_ += cost;
  });
}

void CreditPool::handle(Account& account, uint64_t cost) {
  update(account, [&] {
    account.ready_ -= cost;
    account.written_off_ = left_of(account.written_off_, cost);
  });
  account.aged_ = left_of(account.aged_, cost);
  if (account.written_off_ == 0) account.unread_ = false;
  consider(account);
  distribute_in_batches();
}

Result<bool> CreditPool::demand(Account& account, uint32_t seen, uint32_t returned, uint32_t need) {
  if (returned > account.unspent_) {
    return refuse(EPROTO, "channel {} gave back {} bytes of credit and had {}", account.channel_, returned,
                  account.unspent_);
  }
  update(account, [&] {
    account.idle_looks_ = 0;
    account.unspent_ -= returned;
  });
  account.recalled_ = false;
  const bool current = seen == account.granted_;
  const bool newcomer = account.active_index_ == Account::kInactive;
  if (current) {
    account.need_ = need;
    account.surplus_ = false;
  }
  if (current && need > 0) {
    activate(account);
    consider(account);
  }
  if (newcomer || need == 0) {
    distribute();
    short_of_credit_ = !waiting_.empty();
  } else {
    distribute_in_batches();
  }
  return current;
}

/// What the account should get now, if the budget has it. Waiting for a quarter of its share batches grants.
uint64_t CreditPool::allowance(const Account& account) const {
  if (account.retired_ || account.unread_ || stalled(account)) return 0;
  if (limited() && account.active_index_ == Account::kInactive) return 0;
  const uint64_t share = fair_share();
  const uint64_t room = std::min(left_of(share, counted(account)),
                                 left_of(settings_.window, account.unspent_ + account.unhandled()));
  if (room == 0 || room < share / 4) return 0;
  if (account.need_ > 0) return std::max<uint64_t>(room, account.need_);
  return account.recalled_ || room < account.last_cost_ ? 0 : room;
}

void CreditPool::consider(Account& account) {
  const uint64_t credit = allowance(account);
  if (credit == 0) return;
  if (limited()) {
    waiting_.insert(account);
  } else {
    issue(account, credit);
  }
}

void CreditPool::issue(Account& account, uint64_t credit) {
  const bool urgent = account.need_ > 0 || account.unspent_ < std::max<uint64_t>(credit, account.last_cost_);
  account.surplus_ = credit > account.need_;
  account.need_ = 0;
  account.granted_ += credit;
  account.used_ = true;
  update(account, [&] { account.unspent_ += credit; });
  account.peer_->grant(account, credit, urgent);
}

/// Serves the waiting accounts in fair order. Nobody passes the first, so a large message cannot starve.
void CreditPool::distribute() {
  while (!waiting_.empty()) {
    auto& account = static_cast<Account&>(waiting_.front());
    const uint64_t allowed = allowance(account);
    if (allowed == 0) {
      waiting_.erase(account);
      continue;
    }
    const uint64_t unit = std::max(account.need_ > 0 ? account.need_ : account.last_cost_, 1U);
    if (unit > spare() && held_ > 0) {
      if (unit > fair_share() && unit > spare() + backlog_) short_of_credit_ = true;
      return;
    }
    // Whole messages of the size last seen, so that no remainder lies idle.
    const uint64_t credit = std::max<uint64_t>(std::min(allowed, spare()) / unit, 1) * unit;
    waiting_.charge_front(credit, false);
    issue(account, credit);
  }
}

/// While the application has plenty to do, credit gathers, so that one frame carries several grants.
void CreditPool::distribute_in_batches() {
  if (spare() >= settings_.budget / 8 || backlog_ < settings_.budget / 2) distribute();
}

void CreditPool::activate(Account& account) {
  if (!limited() || account.active_index_ != Account::kInactive) return;
  account.active_index_ = active_.size();
  active_.push_back(&account);
  ++sharing_;
}

void CreditPool::deactivate(Account& account) {
  if (account.active_index_ == Account::kInactive) return;
  active_[account.active_index_] = active_.back();
  active_.back()->active_index_ = account.active_index_;
  active_.pop_back();
  account.active_index_ = Account::kInactive;
  sharing_ = std::min<size_t>(sharing_, active_.size());
}

void CreditPool::recall(Account& account) {
  if (account.unspent_ == 0 || !account.surplus_ || account.recalled_) return;
  account.recalled_ = true;
  account.peer_->recall(account);
}

void CreditPool::reclaim_surplus() {
  distribute();
  if (waiting_.empty()) return;
  const uint64_t share = fair_share();
  const bool needs_more_than_a_share = static_cast<Account&>(waiting_.front()).need_ > share;
  for (Account* account : active_) {
    if (needs_more_than_a_share || counted(*account) > share) recall(*account);
  }
}

void CreditPool::review_idle() {
  for (size_t index = active_.size(); index-- > 0;) {
    Account& account = *active_[index];
    if (std::exchange(account.used_, false) || account.need_ > 0) continue;
    recall(account);
    if (account.unspent_ + account.unhandled() > 0) continue;
    waiting_.erase(account);
    deactivate(account);
  }
  recount();
}

void CreditPool::review_stalls() {
  for (Account* account : active_) {
    const bool owes = account->unspent_ + account->in_transit_ > 0;
    if (owes && account->owed_ && !account->peer_->heard_) account->peer_->silent_ = true;
    if (owes && account->peer_->heard_ && account->idle_looks_ < kMaxIdleLooks) ++account->idle_looks_;
    account->owed_ = owes;
    // The application wants work and has passed these messages by. They are cold by now in any case.
    if (polled_in_vain_) account->written_off_ = std::max(account->written_off_, account->aged_);
    account->aged_ = account->ready_;
  }
  for (Account* account : active_) account->peer_->heard_ = false;
  polled_in_vain_ = false;
  recount();
}

/// Works out the totals and who waits from the accounts alone.
void CreditPool::recount() {
  held_ = backlog_ = sharing_ = 0;
  for (Account* account : active_) {
    account->unread_ = account->written_off_ > 0 && account->peer_->has_untaken(*account);
    held_ += counted(*account);
    backlog_ += account->ready_ - account->written_off_;
    if (!account->unread_ && !stalled(*account) && !account->retired_) ++sharing_;
  }
  for (Account* account : active_) {
    if (account->need_ > 0) consider(*account);
  }
  short_of_credit_ = !waiting_.empty();
}

void CreditPool::handle_timers(Time now) {
  if (active_.empty()) {
    next_idle_review_ = next_stall_review_ = kNever;
    short_of_credit_ = false;
    return;
  }
  const auto due = [now](Time& next, Duration period) {
    const bool passed = now >= next;
    if (passed || next == kNever) next = now + period;
    return passed;
  };
  if (due(next_stall_review_, settings_.stall_time)) review_stalls();
  if (due(next_idle_review_, settings_.idle_time)) review_idle();
  if (!short_of_credit_) return;
  distribute();
  if (now < next_reclaim_) return;
  reclaim_surplus();
  short_of_credit_ = false;
  next_reclaim_ = now + kReclaimRest * active_.size();
}

Time CreditPool::next_deadline() const {
  return std::min(next_idle_review_, short_of_credit_ ? next_reclaim_ : kNever);
}

}  // namespace verbena::channel
