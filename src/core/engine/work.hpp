#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "core/base/time.hpp"
#include "core/wire/packet.hpp"

// Work requests and completions. Enumerations and flags have the values of their libibverbs twins.
namespace verbena::engine {

using wire::Key;
using wire::Psn;
using wire::Qpn;

inline constexpr uint64_t kMaxMessageBytes = uint64_t{1} << 31;

enum Access : uint32_t {
  kLocalWrite = 1 << 0,
  kRemoteWrite = 1 << 1,
  kRemoteRead = 1 << 2,
  kRemoteAtomic = 1 << 3,
  kWindowBind = 1 << 4,
  kZeroBased = 1 << 5,
};

/// One part of a scatter or gather list, laid out like ibv_sge.
struct Segment {
  uint64_t address = 0;
  uint32_t length = 0;
  Key key{};
};

enum class Verb : uint8_t {
  kWrite = 0,
  kWriteImmediate,
  kSend,
  kSendImmediate,
  kRead,
  kCompareSwap,
  kFetchAdd,
  kLocalInvalidate,
  kBindWindow,
  kSendInvalidate,
  kAtomicWrite = 15,
};

constexpr bool carries_data(Verb verb) {
  return verb <= Verb::kSendImmediate || verb == Verb::kSendInvalidate;
}

enum SendFlag : uint8_t {
  kFence = 1 << 0,
  kSignalled = 1 << 1,
  kSolicited = 1 << 2,
  kInline = 1 << 3,
};

enum class Status : uint8_t {
  kSuccess = 0,
  kLocalLengthError = 1,
  kLocalOperationError = 2,
  kLocalProtectionError = 4,
  kFlushed = 5,
  kWindowBindError = 6,
  kBadResponse = 7,
  kLocalAccessError = 8,
  kRemoteInvalidRequest = 9,
  kRemoteAccessError = 10,
  kRemoteOperationError = 11,
  kRetryExceeded = 12,
  kRnrRetryExceeded = 13,
};

/// Its name in libibverbs, without "IBV_WC_"; "UNKNOWN" past the last.
std::string_view status_name(Status status);
inline constexpr uint8_t kStatusCount = 22;

struct DatagramTarget {
  wire::Path path;
  Qpn queue_pair{};
  uint32_t queue_key = 0;  ///< With the top bit set, the sending queue pair's own is used.
};

enum class WindowType : uint8_t { kType1 = 1, kType2 = 2 };

struct WindowBinding {
  Key window{};   ///< The window's key; its low byte does not matter.
  Key new_key{};  ///< Only the low byte counts.
  Key region{};
  uint32_t access = 0;
  uint64_t address = 0;
  uint64_t length = 0;  ///< 0 unbinds a window of type 1.
};

/// Everything it points to is copied by the post.
struct SendRequest {
  uint64_t id = 0;
  Verb verb = Verb::kSend;
  uint8_t flags = 0;
  /// A fault on cue: when its turn comes, the request fails with this status and is not sent.
  Status forced_status = Status::kSuccess;
  uint32_t immediate = 0;  ///< In host order; or the key to invalidate.
  std::span<const Segment> segments;
  uint64_t remote_address = 0;
  Key remote_key{};
  uint64_t operand = 0;  ///< The value to swap in, to add, or to write atomically.
  uint64_t compare = 0;
  const DatagramTarget* datagram = nullptr;
  const WindowBinding* binding = nullptr;
};

struct ReceiveRequest {
  uint64_t id = 0;
  std::span<const Segment> segments;
};

enum class CompletionKind : uint8_t {
  kSend = 0,
  kWrite,
  kRead,
  kCompareSwap,
  kFetchAdd,
  kBindWindow,
  kLocalInvalidate,
  kAtomicWrite = 9,
  kReceive = 128,
  kReceiveWriteImmediate,
};

enum CompletionFlag : uint8_t {
  kWithRoutingHeader = 1 << 0,
  kWithImmediate = 1 << 1,
  kWithInvalidate = 1 << 3,
};

struct Completion {
  uint64_t id = 0;
  Status status = Status::kSuccess;
  CompletionKind kind = CompletionKind::kSend;
  uint8_t flags = 0;
  bool from_ipv4 = false;  ///< Of a datagram.
  uint32_t length = 0;
  uint32_t immediate = 0;  ///< In host order; or the key that was invalidated.
  Qpn queue_pair{};
  Qpn source_qp{};
  Time time{};
};

}  // namespace verbena::engine
