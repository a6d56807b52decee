#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/wire/hello.hpp"

// The messages of the InfiniBand communication manager (IBA volume 1, chapter 12).
namespace verbena::cm {

/// Names one end of a connection. Zero names none.
enum class CommunicationId : uint32_t {};

/// Which of the processes that share a port chose this id.
constexpr uint8_t process_of(CommunicationId id) { return static_cast<uint32_t>(id) >> 24; }

/// The values are the MAD attribute ids.
enum class Kind : uint16_t {
  kRequest = 0x10,            ///< REQ
  kReceipt = 0x11,            ///< MRA: the answer will take a while.
  kReject = 0x12,             ///< REJ
  kReply = 0x13,              ///< REP
  kReadyToUse = 0x14,         ///< RTU
  kDisconnectRequest = 0x15,  ///< DREQ
  kDisconnectReply = 0x16,    ///< DREP
  kLookupRequest = 0x17,      ///< SIDR_REQ: which datagram queue pair offers a service?
  kLookupReply = 0x18,        ///< SIDR_REP
};

constexpr bool is_request(Kind kind) { return kind == Kind::kRequest || kind == Kind::kLookupRequest; }

enum class Transport : uint8_t { kRc = 0, kUc = 1 };

/// What an MRA or a REJ answers.
enum class Subject : uint8_t { kRequest = 0, kReply = 1, kOther = 2 };

enum class RejectReason : uint16_t {
  kTimeout = 4,
  kInvalidCommunicationId = 6,
  kInvalidServiceId = 8,
  kInvalidTransport = 9,
  kInvalidGid = 12,
  kInvalidMtu = 26,
  kConsumer = 28,
  kVendorOption = 35,
};

enum class LookupStatus : uint8_t { kValid = 0, kUnsupported = 1, kRejected = 2 };

using PrivateData = std::vector<std::byte>;

/// What one end says about itself in a request or a reply.
struct Offer {
  wire::Qpn queue_pair{};
  wire::Psn starting_psn;  ///< The first that this end expects to receive.
  uint32_t queue_key = 0;
  uint8_t responder_resources = 0;
  uint8_t initiator_depth = 0;
  uint8_t rnr_retry = 0;  ///< For the other end to use.
  bool flow_control = false;
  bool shared_receives = false;
};

/// What the requester chooses for both ends.
struct Terms {
  uint64_t service_id = 0;
  Transport transport = Transport::kRc;
  uint8_t mtu_code = 0;  ///< As ibv_mtu.
  uint8_t retry_count = 0;
  uint8_t ack_timeout = 0;
};

/// Any message. Its kind says which fields count.
struct Message {
  Kind kind = Kind::kRequest;
  uint64_t transaction = 0;
  CommunicationId sender{};    ///< Not in a SIDR_REP.
  CommunicationId receiver{};  ///< Not in a request.
  uint64_t guid = 0;           ///< The sender's.
  Offer offer;                 ///< A DREQ has only the queue pair, and that is the receiver's.
  Terms terms;
  wire::Path path;  ///< Of a REQ, as its sender sees it.
  Subject subject = Subject::kOther;
  RejectReason reason{};
  LookupStatus status = LookupStatus::kValid;
  uint8_t timeout = 0;  ///< How long an answer may take, in a REQ or an MRA: 4.096 us x 2^timeout.
  uint8_t max_retries = 0;
  /// The wire has no length for it, so a decoded message has all that its kind can hold.
  PrivateData private_data;
};

size_t private_data_capacity(Kind kind);

/// Private data beyond the kind's capacity is left out.
wire::Mad encode(const Message& message);
/// Nothing if this is not a message of one of the kinds above.
std::optional<Message> decode(const wire::Mad& mad);

}  // namespace verbena::cm
