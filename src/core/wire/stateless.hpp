#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/wire/packet.hpp"

// The packets of a connection whose server keeps no state in its NIC. docs/internals/wire-extensions.md has
// the layout.
namespace verbena::wire::stateless {

inline constexpr Opcode kWorkRequest{0xc8};  ///< WQEP: a message from the server's host software.
inline constexpr Opcode kCompletion{0xc9};   ///< CQEP: a message to it.
inline constexpr Opcode kEventAck{0xca};     ///< EA: a Receipt with no message.
inline constexpr Opcode kPut{0xcb};          ///< RD: bytes for the server's memory.
inline constexpr Opcode kPutAnswer{0xcc};    ///< RDA
inline constexpr Opcode kGet{0xcd};          ///< GD: asks for bytes of the server's memory.
inline constexpr Opcode kGetAnswer{0xce};    ///< GDA

constexpr bool is_control(Opcode opcode) { return opcode >= kWorkRequest && opcode <= kEventAck; }

/// A range of the server's memory, with the tag that proves the right to name it.
struct Target {
  uint64_t address = 0;
  uint32_t length = 0;
  Key key{};
  uint32_t domain = 0;
  uint64_t tag = 0;  ///< Not in a put or get: it is folded into the token.
};

enum class Verdict : uint8_t {
  kDone,
  kRetry,  ///< Its order or freshness is in doubt. Nothing was touched.
  kRenew,  ///< The token is from before the server changed its secret.
  kAccessError,
  kInvalidRequest,
};

/// What a put, a get and their answers carry.
struct DataHeader {
  uint64_t token = 0;
  uint64_t ticket = 0;  ///< The server's clock: in a request, the latest that the client has seen. 48 bits.
  uint64_t after = 0;   ///< When the last put before this packet ran; in an answer, up to this packet.
  uint16_t round = 0;   ///< How often the client has gone back.
  Qpn client{};
  uint32_t incarnation = 0;  ///< Numbers the server's connections. 24 bits.
  uint8_t access = 0;        ///< The server's qp_access_flags.
  bool head = false;         ///< All before it are answered, and `after` counts.
  bool granted = false;      ///< The target is a buffer of a posted request, and its key a local one.
  bool for_server = false;   ///< Of the chain that carries out the server's requests.
  Target target;
  uint32_t offset = 0;  ///< In the target.
  uint16_t length = 0;
  Verdict verdict = Verdict::kDone;  ///< Of an answer.
};

/// The opcode must be set.
void encode(const DataHeader& header, Packet& packet);
DataHeader decode_data_header(const Packet& packet);

/// What every control packet tells of its sender. A later one says all that an earlier one did.
struct Receipt {
  uint64_t token = 0;
  Psn next_message;
  bool gap = false;            ///< A later message came before that one.
  uint8_t failure = 0;         ///< The status of the peer's oldest request that is not done, if it failed.
  uint32_t requests_done = 0;  ///< From the client: how many of the server's requests it has carried out.
  uint64_t atomic_result = 0;  ///< From the server: what the latest atomic operation found.
};

void encode(const Receipt& receipt, Packet& packet);
Receipt decode_receipt(const Packet& packet);

enum class Kind : uint8_t {
  // From the server.
  kContext,    ///< The hand-over, and each renewal. The body is a Context.
  kReceive,    ///< The body lists the grants of a posted receive.
  kNoReceive,  ///< Answers kNeedReceive.
  kRequest,    ///< A posted send. The body lists its grants, or is its inline bytes.
  kPing,
  // From the client.
  kReceived,     ///< The oldest lent receive is complete.
  kNeedReceive,  ///< `immediate` receives have been used, and `length` more are needed.
  kAtomic,
  kFault,  ///< A put or get was refused. `detail` is the Verdict, and `flags` is 1 if it was for a receive.
  kDone,   ///< The Receipt has news.
  kRenew,
};

/// Verbs and flags have the values of libibverbs.
struct Message {
  Kind kind = Kind::kPing;
  uint8_t verb = 0;
  uint8_t flags = 0;
  uint8_t detail = 0;  ///< Of kRequest, rnr_retry. Of kNoReceive, min_rnr_timer.
  uint32_t length = 0;
  uint32_t immediate = 0;
  Key remote_key{};
  uint64_t remote_address = 0;
  uint64_t operand = 0;
  uint64_t compare = 0;
  std::span<const std::byte> body;
};

void encode(const Message& message, std::vector<std::byte>& bytes);
/// The body borrows from the packet. Nothing if the packet holds no message.
std::optional<Message> decode_message(const Packet& packet);

inline constexpr size_t kGrantBytes = 28;
void append_grant(const Target& grant, std::vector<std::byte>& body);
Target grant_at(std::span<const std::byte> body, size_t index);
uint64_t granted_bytes(std::span<const std::byte> body);

/// What a client needs to reach the server's memory.
struct Context {
  uint64_t token = 0;
  uint64_t domain_tag = 0;  ///< The tag of every target that is named by a remote key.
  uint64_t ticket = 0;
  uint32_t domain = 0;
  uint32_t incarnation = 0;
  uint16_t window = 0;  ///< The most packets that one chain may have unanswered.
  uint8_t access = 0;
};

void encode(const Context& context, std::vector<std::byte>& body);
std::optional<Context> decode_context(std::span<const std::byte> body);

}  // namespace verbena::wire::stateless
