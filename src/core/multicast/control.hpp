#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <variant>
#include <vector>

#include "core/base/result.hpp"
#include "core/wire/identifiers.hpp"

// What a switch and its clients say to each other over TCP.
// docs/internals/library-protocols.md has the format.
namespace verbena::multicast::control {

inline constexpr uint8_t kVersion = 1;
inline constexpr uint16_t kDefaultPort = 4791;
inline constexpr size_t kMaxTextBytes = 255;

using Token = std::array<std::byte, 32>;

struct Challenge {
  Token nonce{};
  bool wants_secret = false;
  static auto fields(auto& self) { return std::tie(self.nonce, self.wants_secret); }
};

struct Join {
  bool as_sender = false;
  std::string group;
  std::string name;
  wire::Qpn queue_pair{};
  uint32_t first_psn = 0;  ///< Of the data that the client will send or receive.
  uint16_t mtu = 0;        ///< The largest that it can use.
  uint64_t address = 0;    ///< A member's region.
  uint64_t length = 0;
  wire::Key key{};
  Token nonce{};
  Token proof{};
  static auto fields(auto& self) {
    return std::tie(self.as_sender, self.group, self.name, self.queue_pair, self.first_psn, self.mtu,
                    self.address, self.length, self.key, self.nonce, self.proof);
  }
};

struct Welcome {
  Token proof{};
  static auto fields(auto& self) { return std::tie(self.proof); }
};

/// The last message, from either end.
struct Leave {
  bool failed = false;
  std::string reason;
  static auto fields(auto& self) { return std::tie(self.failed, self.reason); }
};

/// To the sender: how many wait to be admitted.
struct Waiting {
  uint32_t count = 0;
  static auto fields(auto& self) { return std::tie(self.count); }
};

/// From the sender, which has no WRITE outstanding and posts none before Admitted.
struct Admit {
  static auto fields(auto& /*self*/) { return std::tie(); }
};

/// The switch's end of the client's connection. Only the sender gets a key.
struct Connect {
  wire::Qpn queue_pair{};
  uint16_t mtu = 0;
  wire::Key key{};
  static auto fields(auto& self) { return std::tie(self.queue_pair, self.mtu, self.key); }
};

struct Ready {
  static auto fields(auto& /*self*/) { return std::tie(); }
};

struct Joined {
  uint32_t member = 0;
  std::string name;
  uint64_t length = 0;
  static auto fields(auto& self) { return std::tie(self.member, self.name, self.length); }
};

struct Admitted {
  /// What the sender may have incomplete without overrunning any member. 0 sets no limit.
  uint64_t window_bytes = 0;
  static auto fields(auto& self) { return std::tie(self.window_bytes); }
};

/// From a member: a number that only rises. To the sender: the least of them.
struct Progress {
  uint64_t mark = 0;
  static auto fields(auto& self) { return std::tie(self.mark); }
};

/// To the sender. If the member failed, the switch completes nothing that it lacks until Drop.
struct Departed {
  uint32_t member = 0;
  bool failed = false;
  std::string reason;
  uint64_t mark = 0;  ///< Its last.
  static auto fields(auto& self) { return std::tie(self.member, self.failed, self.reason, self.mark); }
};

struct Drop {
  uint32_t member = 0;
  static auto fields(auto& self) { return std::tie(self.member); }
};

/// From a client that waits. The switch sends it back, which shows that it still runs.
struct Ping {
  static auto fields(auto& /*self*/) { return std::tie(); }
};

/// A message's type on the wire is its place here, so new ones go last.
using Message = std::variant<Challenge, Join, Welcome, Leave, Waiting, Admit, Connect, Ready, Joined,
                             Admitted, Progress, Departed, Drop, Ping>;

/// Text is cut to kMaxTextBytes, and its control characters become spaces.
std::vector<std::byte> encode(const Message& message);

/// Cuts a byte stream, however malformed, into messages.
class Decoder {
 public:
  void append(std::span<const std::byte> bytes);
  /// Nothing until a whole message has come. After an error the stream is of no more use.
  Result<std::optional<Message>> next();

 private:
  std::vector<std::byte> bytes_;
  size_t consumed_ = 0;
};

Result<> check_group_name(std::string_view name);

/// A keyed hash of the challenge and the request to join, which each end computes to show that it knows the
/// secret. The request's own proof is not covered.
Token prove(std::string_view secret, bool as_switch, const Token& challenge, Join join);
/// Takes the same time wherever they differ.
bool tokens_match(const Token& a, const Token& b);

}  // namespace verbena::multicast::control
