#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/multicast/control.hpp"
#include "core/multicast/replicator.hpp"
#include "core/multicast/switch_host.hpp"

namespace verbena::multicast {

class Group;

/// The far end of a control connection.
struct Client {
  enum class Stage : uint8_t { kChallenged, kWaiting, kConnecting, kActive, kGone };

  ClientId id{};
  Stage stage = Stage::kChallenged;
  Time deadline = kNever;  ///< For the answer that this stage needs.
  control::Decoder decoder;
  control::Token challenge{};
  control::Join join;
  Group* group = nullptr;
  QueuePairContext connection;
  uint32_t hellos_left = 0;
  uint64_t mark = 0;
  uint64_t window_bytes = 0;  ///< The payload that the way to it holds. 0: any amount.

  bool is_connected() const { return stage == Stage::kConnecting || stage == Stage::kActive; }
  /// For people: its own name for itself, and its address.
  std::string label() const;
};

/// Who belongs to one group, and how far each is with connecting. It sets a client's stage to kGone when it
/// has done with it, and the Switch then closes the connection.
class Group {
 public:
  /// `timeout` is how long a client may take to connect, and a member to answer packets.
  Group(SwitchHost& host, Counters& counters, Duration timeout)
      : host_(host), counters_(counters), timeout_(timeout) {}

  bool empty() const { return sender_ == nullptr && members_.empty(); }
  size_t member_count() const { return members_.size(); }
  const Client* sender() const { return sender_; }
  /// Whether the number is still that of a failed member's leg, and so cannot be used again.
  bool reserves(wire::Qpn local) const;
  /// Null before the sender first admits members.
  Replicator* replicator() { return replicator_ ? &*replicator_ : nullptr; }

  void add(Client& client);
  /// The client has left, or is treated as if it had.
  void remove(Client& client, const control::Leave& how);
  /// False if the client may not say this now.
  bool handle_message(Client& client, const control::Message& message, Time now);
  void handle_features(const Client& client, uint32_t features);
  /// Expels the members whose NICs have refused a packet or fallen silent.
  void check_members(Time now);

 private:
  void tell(const Client& client, const control::Message& message);
  void expel(Client& client, const std::string& reason);
  void end(const control::Leave& how);
  void admit(Time now);
  void connect(Client& client, wire::Key key, Time now);
  void handle_ready(Client& client);
  uint64_t least_window() const;
  /// Tells the sender what has changed: the number waiting, the end of an admission, the least mark.
  void update_sender();

  struct FailedMember {
    ClientId member;
    wire::Qpn local;
  };

  SwitchHost& host_;
  Counters& counters_;
  Duration timeout_;
  Client* sender_ = nullptr;
  std::vector<Client*> members_;
  std::vector<FailedMember> failed_members_;  ///< Failed, and not yet dropped by the sender.
  std::optional<Replicator> replicator_;
  uint16_t mtu_ = 0;
  bool admitting_ = false;
  uint32_t waiting_told_ = 0;
  uint64_t mark_told_ = 0;
};

}  // namespace verbena::multicast
