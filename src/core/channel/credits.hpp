#pragma once

#include <cstdint>
#include <vector>

#include "core/base/result.hpp"
#include "core/base/time.hpp"
#include "core/channel/fair_queue.hpp"
#include "core/channel/frame.hpp"

// A credit is one byte of the receiver's memory. Each moves in a circle:
//
//   free --grant--> unspent --spend--> transit --arrive--> ready --handle--> free
//                      '--demand--> free                     '--write off--> free
namespace verbena::channel {

/// The credit that a message takes. The overhead bounds the number of empty ones.
constexpr uint64_t cost_of(uint64_t message_bytes) { return message_bytes + 64; }

/// The budget that suits a last-level cache of this size.
uint64_t budget_for_cache(uint64_t cache_bytes);

struct CreditSettings {
  /// What one channel may have unhandled. A message that starts below it may end above.
  uint32_t window = 4 << 20;
  /// What all channels together may have unhandled. 0: only the window counts.
  uint64_t budget = 0;
  /// A sender that spends nothing for this long gives its credit back.
  Duration idle_time = std::chrono::milliseconds(5);
  /// Credit that is stuck for this long, with a silent peer or in an unread channel, leaves the budget.
  Duration stall_time = std::chrono::milliseconds(100);
};

class Account;

/// A peer, as the pool sees it. Its functions must not call the pool.
class CreditPeer {
 public:
  /// If not `urgent`, the grant may wait for other traffic to ride on.
  virtual void grant(Account& account, uint32_t credit, bool urgent) = 0;
  virtual void recall(Account& account) = 0;
  /// Whether messages of the account wait that the application has not even taken.
  virtual bool has_untaken(const Account& account) = 0;

 protected:
  ~CreditPeer() = default;

 private:
  friend class CreditPool;
  bool heard_ = false;
  bool silent_ = false;
};

/// The receiver's books for one channel. It stays in one place while it is open.
class Account : private Flow {
 public:
  Account(CreditPeer& peer, ChannelId channel) : peer_(&peer), channel_(channel) {}

  ChannelId channel() const { return channel_; }
  uint64_t unspent() const { return unspent_; }
  uint64_t ready() const { return ready_; }
  uint64_t unhandled() const { return in_transit_ + ready_; }

 private:
  friend class CreditPool;
  static constexpr uint32_t kInactive = UINT32_MAX;

  CreditPeer* peer_;
  ChannelId channel_;
  uint32_t active_index_ = kInactive;
  uint64_t unspent_ = 0;
  uint64_t in_transit_ = 0;
  uint64_t ready_ = 0;
  uint64_t written_off_ = 0;  ///< Of ready_.
  uint64_t aged_ = 0;         ///< Of ready_: what was there at the last look for stalls.
  uint32_t granted_ = 0;      ///< The sum of all grants, which wraps.
  uint32_t need_ = 0;         ///< What the blocked sender waits for.
  uint32_t last_cost_ = 0;
  bool used_ = false;     ///< Since the last look for idle senders.
  bool surplus_ = false;  ///< It was given more than it asked for.
  bool recalled_ = false;
  bool owed_ = false;  ///< It held credit at the last look for stalls.
  /// The looks for stalls in a row at which it sat on credit, although its peer was heard.
  uint8_t idle_looks_ = 0;
  bool unread_ = false;
  bool retired_ = false;
};

/// Decides who may send how much to one receiver: flow control for each channel and, with a budget,
/// cache-aware credits across all channels and peers. docs/designs/rhyr.md gives the rules.
///
/// Call handle_timers() after a batch of the other calls, and again at next_deadline().
class CreditPool {
 public:
  explicit CreditPool(const CreditSettings& settings) : settings_(settings) {}

  /// What a new channel's sender may assume without a grant.
  uint32_t initial_credit() const { return limited() ? 0 : settings_.window; }
  void open(Account& account);
  /// Its sender has finished. What it has delivered still counts until handled.
  void retire(Account& account);
  /// Frees all that it holds.
  void close(Account& account);

  /// Each frame from a peer.
  void hear(CreditPeer& peer);
  /// A message is on its way. Fails if the sender did not have the credit.
  Result<> spend(Account& account, uint64_t cost);
  void arrive(Account& account, uint64_t cost);
  void handle(Account& account, uint64_t cost);
  /// The sender gives back credit and says what it needs. False if it has not seen every grant yet, in which
  /// case it will ask again.
  Result<bool> demand(Account& account, uint32_t seen, uint32_t returned, uint32_t need);
  /// The application asked for a message and found none.
  void note_empty_poll() { polled_in_vain_ = true; }

  void handle_timers(Time now);
  Time next_deadline() const;

  /// The part of the budget that is out. Only a single message that is larger takes it over the budget, or a
  /// stalled sender that comes back.
  uint64_t held() const { return held_; }
  uint32_t active_senders() const { return active_.size(); }

 private:
  bool limited() const { return settings_.budget != 0; }
  uint64_t spare() const { return held_ < settings_.budget ? settings_.budget - held_ : 0; }
  uint64_t fair_share() const;
  /// Whether the credit that its sender has is left out of the budget.
  static bool stalled(const Account& account);
  static uint64_t counted(const Account& account);
  /// Runs `change` on the account, and keeps the totals right.
  template <typename Change>
  void update(Account& account, Change change);

  uint64_t allowance(const Account& account) const;
  void consider(Account& account);
  void issue(Account& account, uint64_t credit);
  void distribute();
  void distribute_in_batches();

  void activate(Account& account);
  void deactivate(Account& account);
  void recall(Account& account);
  void reclaim_surplus();
  void review_idle();
  void review_stalls();
  void recount();

  CreditSettings settings_;
  FairQueue waiting_;
  std::vector<Account*> active_;
  uint32_t sharing_ = 0;  ///< Active accounts, without those that are stalled.
  uint64_t held_ = 0;
  uint64_t backlog_ = 0;  ///< Of held_: what has arrived.
  bool polled_in_vain_ = false;
  bool short_of_credit_ = false;
  Time next_reclaim_{};
  Time next_idle_review_ = kNever;
  Time next_stall_review_ = kNever;
};

}  // namespace verbena::channel
