#include "trial.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

namespace verbena::multicast {
namespace {

using namespace std::chrono_literals;

constexpr size_t kTrialBytes = 1 << 17;
constexpr Duration kFaultyPhase = 20ms;
constexpr Duration kHealedPhase = 2s;

template <typename T>
T pick(Random& random, std::initializer_list<T> choices) {
  return choices.begin()[random.below(choices.size())];
}

}  // namespace

Trial::Trial(uint64_t seed) : rig(seed), random_(seed, 3) {
  PartySpec spec = draw_party();
  spec.as_sender = true;
  sender = &rig.join(spec);
  for (uint64_t count = 1 + random_.below(6); count > 0; --count) members.push_back(&rig.join(draw_party()));
  receives_posted_.resize(rig.parties.size());
  receives_completed_.resize(rig.parties.size());
  plan_writes();
  start_faults();
  rig.say(*sender, control::Admit{});
}

PartySpec Trial::draw_party() {
  using enum engine::Recovery;
  PartySpec spec{.address = random_.next() >> 8, .length = kTrialBytes};
  // Each stream wraps at a point of its own.
  spec.first_psn = wire::Psn::kMask - random_.below(kTrialBytes / kRigMtu);
  spec.nic.first_qpn = 2 + random_.below(1000);
  spec.nic.seed = random_.next();
  spec.nic.ack_interval = pick(random_, {1, 4, 64});
  spec.nic.coalesce_acks = random_.chance(0.5);
  spec.nic.recovery.mode = pick(random_, {kGoBackN, kSelective, kSelective, kMeloPaper});
  if (random_.chance(0.15)) spec.nic.recovery.hold_bytes = 16 << 10;
  return spec;
}

void Trial::plan_writes() {
  for (uint64_t offset = 0;;) {
    const auto length = static_cast<uint32_t>(random_.below(pick(random_, {1, 300, 3000, 30000})));
    if (offset + length > kTrialBytes) return;
    const bool immediate = random_.chance(0.4);
    if (immediate) immediates_.push_back(writes_.size());
    writes_.push_back({offset, length, immediate});
    offset += length + random_.below(9);
  }
}

void Trial::start_faults() {
  rig.network.max_burst = pick(random_, {1, 8});
  rig.network.faults.duplicate = pick(random_, {0.0, 0.02});
  rig.network.faults.reorder = pick(random_, {0.0, 0.0, 0.05});
  // A filter cuts every burst, so some seeds do without one, and lose alike on all links.
  if (random_.chance(0.25)) {
    rig.network.faults.loss = 0.02;
    return;
  }
  std::map<wire::Address, double> loss;
  for (const Party& party : rig.parties) loss[party.node->address] = pick(random_, {0.0, 0.005, 0.03, 0.1});
  rig.network.filter = [this, loss](wire::Packet& packet) mutable {
    return !random_.chance(loss[packet.path.source] + loss[packet.path.destination]);
  };
}

void Trial::act(bool faulty) {
  while (posted_ < writes_.size() && (!faulty || random_.chance(0.2))) {
    const Write& write = writes_[posted_];
    rig.write(*sender, write.offset, write.length,
              write.immediate ? std::optional<uint32_t>(posted_) : std::nullopt);
    ++posted_;
  }
  // Receives that come late draw RNR NAKs.
  for (Party* member : members) {
    size_t& posted = receives_posted_[static_cast<size_t>(member->id)];
    for (; posted <= immediates_.size() && (!faulty || random_.chance(0.02)); ++posted)
      rig.post_receive(*member);
  }
}

bool Trial::has(const Party& member, const Write& write) const {
  return std::memcmp(member.memory.data() + write.offset, sender->memory.data() + write.offset,
                     write.length) == 0;
}

std::string Trial::check_sender() {
  for (; !sender->completions.empty(); sender->completions.pop(), ++completed_) {
    const engine::Status status = sender->completions.front().status;
    if (status != engine::Status::kSuccess) {
      return fmt::format("failure: WRITE {} has status {}", completed_, static_cast<int>(status));
    }
    const size_t signals =
        std::upper_bound(immediates_.begin(), immediates_.end(), completed_) - immediates_.begin();
    for (const Party* member : members) {
      const auto id = static_cast<size_t>(member->id);
      if (!has(*member, writes_.at(completed_)) || receives_completed_[id] < signals) {
        return fmt::format("early: WRITE {} completed, and party {} lacks it", completed_, id);
      }
    }
  }
  return "";
}

std::string Trial::check_member(Party& member) {
  const auto id = static_cast<size_t>(member.id);
  for (; !member.completions.empty(); member.completions.pop()) {
    const engine::Completion& arrival = member.completions.front();
    const size_t place = receives_completed_[id]++;
    if (arrival.status != engine::Status::kSuccess || place >= immediates_.size() ||
        arrival.immediate != immediates_[place]) {
      return fmt::format("order: arrival {} at party {} is WRITE {}", place, id, arrival.immediate);
    }
    const auto arrived = [&](const Write& write) { return has(member, write); };
    if (!std::all_of(writes_.begin(), writes_.begin() + arrival.immediate + 1, arrived)) {
      return fmt::format("bytes: party {} was told of WRITE {} without them", id, arrival.immediate);
    }
  }
  return "";
}

std::string Trial::check_end() const {
  if (completed_ < writes_.size()) return fmt::format("stuck: at WRITE {} of {}", completed_, writes_.size());
  std::vector<std::byte> expected(kTrialBytes);
  for (const Write& write : writes_) {
    std::copy_n(sender->memory.data() + write.offset, write.length, expected.data() + write.offset);
  }
  for (const Party* member : members) {
    if (std::memcmp(member->memory.data(), expected.data(), kTrialBytes) != 0) {
      return fmt::format("bytes: party {} has strays", static_cast<int>(member->id));
    }
  }
  return "";
}

std::string Trial::run() {
  const Time healing = rig.network.now() + kFaultyPhase;
  Time end = healing + kHealedPhase;
  while (rig.network.now() < end) {
    const bool faulty = rig.network.now() < healing;
    if (!faulty) {
      rig.network.faults = {};
      rig.network.filter = nullptr;
    }
    act(faulty);
    rig.step();
    for (Party* member : members) {
      if (std::string problem = check_member(*member); !problem.empty()) return problem;
    }
    if (std::string problem = check_sender(); !problem.empty()) return problem;
    // Copies that are still on their way must change nothing.
    if (completed_ == writes_.size()) end = std::min(end, rig.network.now() + 1ms);
  }
  return check_end();
}

}  // namespace verbena::multicast
