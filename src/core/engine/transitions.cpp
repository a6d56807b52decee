#include "core/engine/transitions.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <optional>

namespace verbena::engine {
namespace {

struct Rule {
  uint32_t required = 0;
  uint32_t optional = 0;
};

constexpr uint32_t kOnlyConnected = kAccessFlags | kAddressVector | kPathMtu | kReceivePsn | kAlternatePath |
                                    kMigrationState | kDestinationQp;
constexpr uint32_t kOnlyReliable =
    kTimeout | kRetryCount | kRnrRetry | kInitiatorDepth | kMinRnrTimer | kResponderResources;

uint32_t attributes_of(QueuePairType type) {
  if (type == QueuePairType::kUd) return ~(kOnlyConnected | kOnlyReliable);
  return ~(kQueueKey | (type == QueuePairType::kUc ? kOnlyReliable : 0));
}

// The specification's table of transitions, for all types at once: attributes_of() narrows it to one.
std::optional<Rule> rule_for(QueuePairType type, State from, State to) {
  using enum State;
  constexpr uint32_t kBasics = kPartitionIndex | kPort | kAccessFlags | kQueueKey;
  constexpr uint32_t kWhileSending =
      kCurrentState | kAccessFlags | kQueueKey | kAlternatePath | kMigrationState | kMinRnrTimer;
  // The specification has no way from RESET to ERR, but programs clean up so, and NICs let them.
  if (to == kReset || to == kError) return Rule{};
  if (from == kReset && to == kInit) return Rule{kBasics};
  if (from == kInit && to == kInit) return Rule{0, kBasics};
  if (from == kInit && to == kReadyToReceive) {
    return Rule{kAddressVector | kPathMtu | kDestinationQp | kReceivePsn | kResponderResources | kMinRnrTimer,
                kAlternatePath | kAccessFlags | kPartitionIndex | kQueueKey};
  }
  if (from == kReadyToReceive && to == kReadyToSend) {
    return Rule{kSendPsn | kTimeout | kRetryCount | kRnrRetry | kInitiatorDepth, kWhileSending};
  }
  if ((from == kReadyToSend || from == kDrained) && to == kReadyToSend) return Rule{0, kWhileSending};
  if (from == kReadyToSend && to == kDrained) return Rule{0, kDrainNotice};
  if (from == kDrained && to == kDrained) {
    return Rule{0, kBasics | kAddressVector | kOnlyReliable | kAlternatePath | kMigrationState};
  }
  if (from == kSendError && to == kReadyToSend && type != QueuePairType::kRc) {
    return Rule{0, kCurrentState | kAccessFlags | kQueueKey};
  }
  return std::nullopt;
}

std::string attribute_names(uint32_t mask) {
  static constexpr std::array kNames{"STATE",
                                     "CUR_STATE",
                                     "EN_SQD_ASYNC_NOTIFY",
                                     "ACCESS_FLAGS",
                                     "PKEY_INDEX",
                                     "PORT",
                                     "QKEY",
                                     "AV",
                                     "PATH_MTU",
                                     "TIMEOUT",
                                     "RETRY_CNT",
                                     "RNR_RETRY",
                                     "RQ_PSN",
                                     "MAX_QP_RD_ATOMIC",
                                     "ALT_PATH",
                                     "MIN_RNR_TIMER",
                                     "SQ_PSN",
                                     "MAX_DEST_RD_ATOMIC",
                                     "PATH_MIG_STATE",
                                     "CAP",
                                     "DEST_QPN"};
  std::string names;
  for (; mask != 0; mask &= mask - 1) {
    const auto bit = static_cast<size_t>(std::countr_zero(mask));
    if (!names.empty()) names += ", ";
    names += bit < kNames.size() ? fmt::format("IBV_QP_{}", kNames[bit]) : fmt::format("bit {}", bit);
  }
  return names;
}

Result<> check_values(const Attributes& wanted, uint32_t mask, uint32_t port_mtu) {
  struct Limit {
    Attribute attribute;
    uint32_t value;
    uint32_t most;
  };
  for (const Limit& limit : {Limit{kPathMtu, wanted.mtu, port_mtu},
                             {kTimeout, wanted.timeout, 31},
                             {kRetryCount, wanted.retry_count, 7},
                             {kRnrRetry, wanted.rnr_retry, 7},
                             {kMinRnrTimer, wanted.min_rnr_timer, 31},
                             {kInitiatorDepth, wanted.initiator_depth, kMaxReadDepth},
                             {kResponderResources, wanted.responder_resources, kMaxReadDepth},
                             {kDestinationQp, wire::raw(wanted.destination_qp), 0xffffff}}) {
    if ((mask & limit.attribute) != 0 && limit.value > limit.most) {
      return refuse(EINVAL, "{} is {}, and the most is {}", attribute_names(limit.attribute), limit.value,
                    limit.most);
    }
  }
  if ((mask & kPathMtu) != 0 && wanted.mtu == 0) return refuse(EINVAL, "IBV_QP_PATH_MTU is not a valid MTU");
  return {};
}

}  // namespace

const char* state_name(State state) {
  static constexpr std::array kNames{"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};
  const auto index = static_cast<size_t>(state);
  return index < kNames.size() ? kNames[index] : "an unknown state";
}

uint32_t required_attributes(QueuePairType type, State from, State to) {
  return rule_for(type, from, to).value_or(Rule{}).required & attributes_of(type);
}

Result<> check_modification(QueuePairType type, State from, const Attributes& wanted, uint32_t mask,
                            uint32_t port_mtu) {
  const State to = (mask & kState) != 0 ? wanted.state : from;
  if ((mask & kCurrentState) != 0 && wanted.current_state != from) {
    return refuse(EINVAL, "cur_qp_state is {}, but the queue pair is in {}", state_name(wanted.current_state),
                  state_name(from));
  }
  const auto rule = rule_for(type, from, to);
  if (!rule) return refuse(EINVAL, "a queue pair cannot go from {} to {}", state_name(from), state_name(to));
  if (const uint32_t missing = rule->required & attributes_of(type) & ~mask; missing != 0) {
    return refuse(EINVAL, "{} to {} also needs {}", state_name(from), state_name(to),
                  attribute_names(missing));
  }
  const uint32_t allowed = (rule->required | rule->optional | kState) & attributes_of(type);
  if (const uint32_t extra = mask & ~allowed; extra != 0) {
    return refuse(EINVAL, "{} to {} does not take {} on this type of queue pair", state_name(from),
                  state_name(to), attribute_names(extra));
  }
  return check_values(wanted, mask, port_mtu);
}

void apply_modification(Attributes& current, const Attributes& wanted, uint32_t mask) {
  const auto take = [&](Attribute attribute, auto member) {
    if ((mask & attribute) != 0) current.*member = wanted.*member;
  };
  take(kState, &Attributes::state);
  take(kDrainNotice, &Attributes::drain_notice);
  take(kAccessFlags, &Attributes::access);
  take(kQueueKey, &Attributes::queue_key);
  take(kAddressVector, &Attributes::path);
  take(kPathMtu, &Attributes::mtu);
  take(kTimeout, &Attributes::timeout);
  take(kRetryCount, &Attributes::retry_count);
  take(kRnrRetry, &Attributes::rnr_retry);
  take(kReceivePsn, &Attributes::receive_psn);
  take(kInitiatorDepth, &Attributes::initiator_depth);
  take(kMinRnrTimer, &Attributes::min_rnr_timer);
  take(kSendPsn, &Attributes::send_psn);
  take(kResponderResources, &Attributes::responder_resources);
  take(kDestinationQp, &Attributes::destination_qp);
}

Duration rnr_delay(uint8_t code) {
  // 0.01, 0.02, 0.03, 0.04, 0.06, 0.08, 0.12 ms and so on; code 0 follows 31.
  const unsigned step = code == 0 ? 32 : code;
  if (step == 1) return std::chrono::microseconds(10);
  return std::chrono::microseconds((step % 2 == 0 ? 10 : 15) << (step / 2));
}

}  // namespace verbena::engine
