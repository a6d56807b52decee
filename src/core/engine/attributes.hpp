#pragma once

#include <cstdint>

#include "core/engine/memory.hpp"
#include "core/engine/work.hpp"

// What describes a queue pair. Enumerations and masks have the values of their libibverbs twins.
namespace verbena::engine {

class CompletionQueue;
class ReceiveQueue;

/// The most READs and atomics that a queue pair has outstanding, in each direction.
inline constexpr uint32_t kMaxReadDepth = 128;

enum class QueuePairType : uint8_t { kRc = 2, kUc = 3, kUd = 4 };

enum class State : uint8_t { kReset, kInit, kReadyToReceive, kReadyToSend, kDrained, kSendError, kError };

struct QueuePairSpec {
  QueuePairType type = QueuePairType::kRc;
  Domain domain{};
  CompletionQueue* send_completions = nullptr;
  CompletionQueue* receive_completions = nullptr;
  ReceiveQueue* shared_receives = nullptr;
  uint32_t send_capacity = 0;
  uint32_t receive_capacity = 0;
  uint32_t max_send_segments = 1;
  uint32_t max_receive_segments = 1;
  uint32_t max_inline = 0;
  bool signal_all = false;
  void* owner = nullptr;  ///< Comes back in events.
};

enum Attribute : uint32_t {
  kState = 1 << 0,
  kCurrentState = 1 << 1,
  kDrainNotice = 1 << 2,
  kAccessFlags = 1 << 3,
  kPartitionIndex = 1 << 4,
  kPort = 1 << 5,
  kQueueKey = 1 << 6,
  kAddressVector = 1 << 7,
  kPathMtu = 1 << 8,
  kTimeout = 1 << 9,
  kRetryCount = 1 << 10,
  kRnrRetry = 1 << 11,
  kReceivePsn = 1 << 12,
  kInitiatorDepth = 1 << 13,
  kAlternatePath = 1 << 14,
  kMinRnrTimer = 1 << 15,
  kSendPsn = 1 << 16,
  kResponderResources = 1 << 17,
  kMigrationState = 1 << 18,
  kCapacity = 1 << 19,
  kDestinationQp = 1 << 20,
};

/// The driver checks and keeps what the engine has no use for: the port, partition and alternate path.
struct Attributes {
  State state = State::kReset;
  State current_state = State::kReset;
  bool drain_notice = false;
  bool draining = false;  ///< Only from a query.
  uint8_t timeout = 14;   ///< 4.096 us x 2^timeout; 0 waits for ever.
  uint8_t retry_count = 7;
  uint8_t rnr_retry = 7;  ///< 7 retries for ever.
  uint8_t min_rnr_timer = 12;
  uint8_t initiator_depth = 0;
  uint8_t responder_resources = 0;
  uint32_t access = 0;
  uint32_t queue_key = 0;
  uint32_t mtu = 1024;  ///< Payload bytes: any number up to NicConfig::mtu.
  Qpn destination_qp{};
  Psn receive_psn;
  Psn send_psn;
  wire::Path path;
};

}  // namespace verbena::engine
