#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <deque>
#include <list>

#include "core/channel/credits.hpp"

namespace verbena::channel {
namespace {

using namespace std::chrono_literals;

/// A sender that keeps books of its own, from nothing but the grants that it gets.
struct Spender final : CreditPeer {
  void grant(Account&, uint32_t amount, bool) override {
    credit += amount;
    seen += amount;
    if (need != 0) admitted = std::exchange(need, 0);
  }
  void recall(Account&) override { recalled = true; }
  bool has_untaken(const Account&) override { return false; }

  Account account{*this, 1};
  uint64_t credit = 0;
  uint32_t seen = 0;
  uint32_t need = 0;
  uint32_t admitted = 0;  ///< The message that waited for the last grant.
  bool recalled = false;
  bool left = false;
  std::deque<uint64_t> unhandled;
};

class Economy {
 public:
  static constexpr uint64_t kLargestCost = cost_of(UINT16_MAX);

  explicit Economy(uint64_t budget) : budget_(budget), pool_({.budget = budget, .stall_time = 1000h}) {}

  void apply(uint8_t action, uint8_t who, uint16_t size) {
    if (spenders_.empty() || action % 16 == 0) return pool_.open(spenders_.emplace_back().account);
    const auto spender = std::next(spenders_.begin(), who % spenders_.size());
    switch (action % 16) {
      case 1: return fail(spender);
      case 2: return leave(*spender);
      case 3: return idle();
      case 4:
      case 5:
      case 6:
      case 7: return handle(*spender);
      default: return send(*spender, cost_of(size));
    }
  }

  void check() const {
    uint64_t out = 0;
    for (const Spender& spender : spenders_) {
      RC_ASSERT(spender.account.unspent() == spender.credit);
      out += spender.credit;
      for (const uint64_t cost : spender.unhandled) out += cost;
    }
    RC_ASSERT(pool_.held() == out);
    RC_ASSERT(out <= std::max(budget_, kLargestCost));
  }

  /// Once all is handled and everybody has been idle, the whole budget is free and nobody still waits.
  void check_return() {
    for (size_t round = 0; round < 4 * spenders_.size() + 4; ++round) {
      for (Spender& spender : spenders_) {
        while (!spender.unhandled.empty()) handle(spender);
      }
      idle();
    }
    for (const Spender& spender : spenders_) RC_ASSERT(spender.need == 0U);
    RC_ASSERT(pool_.held() == 0U);
  }

 private:
  void demand(Spender& spender) {
    RC_ASSERT(
        pool_.demand(spender.account, spender.seen, std::exchange(spender.credit, 0), spender.need).value());
  }
  void send(Spender& spender, uint64_t cost) {
    if (spender.left || spender.need != 0) return;
    if (spender.admitted != 0) cost = std::exchange(spender.admitted, 0);
    if (cost > spender.credit) {
      RC_ASSERT_FALSE(pool_.spend(spender.account, cost).has_value());
      spender.need = cost;
      return demand(spender);
    }
    spender.credit -= cost;
    RC_ASSERT(pool_.spend(spender.account, cost).has_value());
    pool_.arrive(spender.account, cost);
    spender.unhandled.push_back(cost);
  }
  void handle(Spender& spender) {
    if (spender.unhandled.empty()) return;
    pool_.handle(spender.account, spender.unhandled.front());
    spender.unhandled.pop_front();
  }
  void idle() {
    pool_.handle_timers(now_ += CreditSettings{}.idle_time);
    for (Spender& spender : spenders_) {
      if (spender.admitted != 0) send(spender, 0);
      if (std::exchange(spender.recalled, false) && !spender.left) demand(spender);
    }
  }
  void leave(Spender& spender) {
    spender.left = true;
    spender.credit = spender.need = 0;
    pool_.retire(spender.account);
  }
  void fail(std::list<Spender>::iterator spender) {
    pool_.close(spender->account);
    spenders_.erase(spender);
  }

  uint64_t budget_;
  CreditPool pool_;
  std::list<Spender> spenders_;
  Time now_{};
};

TEST(CreditProperty, ConservedAsSendersJoinIdleLeaveAndFail) {
  EXPECT_TRUE(rc::check([] {
    Economy economy(*rc::gen::resize(100, rc::gen::inRange<uint64_t>(1, 400'000)));
    const auto step = rc::gen::resize(100, rc::gen::arbitrary<uint32_t>());
    for (const uint32_t bits : *rc::gen::scale(6, rc::gen::container<std::vector<uint32_t>>(step))) {
      economy.apply(bits, bits >> 8, bits >> 16);
      economy.check();
    }
    economy.check_return();
  }));
}

}  // namespace
}  // namespace verbena::channel
