#include "core/multicast/group.hpp"

#include <algorithm>
#include <utility>

#include "core/base/big_endian.hpp"
#include "core/base/units.hpp"
#include "core/wire/hello.hpp"

namespace verbena::multicast {
namespace {

using Stage = Client::Stage;

constexpr uint32_t kHelloAttempts = 4;
// Silence counts only if the member had this many chances to answer, since a sender may pause at any time.
constexpr uint32_t kResendsBeforeDeath = 4;

std::optional<std::string> cause_of_death(const Leg& leg, Duration timeout, Time now) {
  if (leg.refusal == wire::Syndrome::kRemoteAccessError)
    return "its NIC refused access to the region that it offered";
  if (!wire::is_ack(leg.refusal)) {
    return fmt::format("its NIC refused a WRITE with NAK {:#x}", static_cast<unsigned>(leg.refusal));
  }
  if (leg.unanswered_resends >= kResendsBeforeDeath && leg.unanswered_since <= now - timeout) {
    return fmt::format("its NIC answered nothing for {}", format_duration(timeout));
  }
  return std::nullopt;
}

}  // namespace

std::string Client::label() const {
  const std::string address = wire::to_string(connection.path.destination);
  return join.name.empty() ? address : fmt::format("{} at {}", join.name, address);
}

bool Group::reserves(wire::Qpn local) const {
  return std::any_of(failed_members_.begin(), failed_members_.end(),
                     [local](const FailedMember& failed) { return failed.local == local; });
}

void Group::tell(const Client& client, const control::Message& message) {
  host_.send_control(client.id, control::encode(message));
}

void Group::add(Client& client) {
  client.group = this;
  client.stage = Stage::kWaiting;
  client.deadline = kNever;
  if (client.join.as_sender) {
    sender_ = &client;
  } else {
    members_.push_back(&client);
  }
  update_sender();
}

void Group::remove(Client& client, const control::Leave& how) {
  const Stage stage = std::exchange(client.stage, Stage::kGone);
  host_.log(fmt::format("group {}: {} {} {}{}", client.join.group,
                        client.join.as_sender ? "sender" : "member", client.label(),
                        how.failed ? "failed: " : "left", how.failed ? how.reason : ""));
  if (&client == sender_) return end(how);

  std::erase(members_, &client);
  if (stage == Stage::kActive) {
    tell(*sender_, control::Departed{static_cast<uint32_t>(client.id), how.failed, how.reason, client.mark});
  }
  if (stage == Stage::kActive && how.failed) {
    failed_members_.push_back({client.id, client.connection.local});
    replicator_->fail_member(client.connection.local);
  } else if (stage != Stage::kWaiting) {
    replicator_->remove_member(client.connection.local);
  }
  update_sender();
}

void Group::expel(Client& client, const std::string& reason) {
  tell(client, control::Leave{true, "the switch expelled this member: " + reason});
  remove(client, {true, reason});
}

// Those who wait stay for the next sender.
void Group::end(const control::Leave& how) {
  const control::Leave notice{
      how.failed, how.failed ? fmt::format("the sender {} failed: {}", sender_->label(), how.reason) : ""};
  for (Client* member : members_) {
    if (!member->is_connected()) continue;
    tell(*member, notice);
    member->stage = Stage::kGone;
  }
  std::erase_if(members_, [](const Client* member) { return member->stage == Stage::kGone; });
  sender_ = nullptr;
  replicator_.reset();
  failed_members_.clear();
  admitting_ = false;
  waiting_told_ = 0;
  mark_told_ = 0;
}

bool Group::handle_message(Client& client, const control::Message& message, Time now) {
  const bool from_sender = &client == sender_;
  if (std::holds_alternative<control::Ready>(message) && client.stage == Stage::kConnecting) {
    handle_ready(client);
  } else if (std::holds_alternative<control::Admit>(message) && from_sender && !admitting_) {
    admit(now);
  } else if (const auto* progress = std::get_if<control::Progress>(&message); progress && !from_sender) {
    client.mark = std::max(client.mark, progress->mark);
  } else if (const auto* drop = std::get_if<control::Drop>(&message); drop && from_sender) {
    const auto found =
        std::find_if(failed_members_.begin(), failed_members_.end(),
                     [drop](const FailedMember& failed) { return failed.member == ClientId{drop->member}; });
    if (found == failed_members_.end()) return false;
    replicator_->remove_member(found->local);
    failed_members_.erase(found);
  } else if (std::holds_alternative<control::Ping>(message)) {
    tell(client, message);
  } else {
    return false;
  }
  update_sender();
  return true;
}

void Group::admit(Time now) {
  if (!replicator_) {
    mtu_ = sender_->join.mtu;
    for (const Client* member : members_) mtu_ = std::min(mtu_, member->join.mtu);
    std::array<std::byte, 4> random{};
    host_.fill_random(random);
    const wire::Key key{static_cast<uint32_t>(load_big<4>(random.data()))};
    connect(*sender_, key, now);
  }
  for (Client* member : std::vector(members_)) {
    if (member->stage != Stage::kWaiting) continue;
    if (member->join.mtu < mtu_) {
      expel(*member, fmt::format("its MTU is {}, and the group already uses {}", member->join.mtu, mtu_));
    } else {
      connect(*member, {}, now);
    }
  }
  admitting_ = true;
}

void Group::connect(Client& client, wire::Key key, Time now) {
  QueuePairContext& connection = client.connection;
  const PeerRoute route = host_.route(connection.local, connection.path, connection.remote);
  connection.port = route.port;
  client.window_bytes = route.window_bytes * mtu_ / (mtu_ + route.packet_overhead);
  if (&client == sender_) {
    replicator_.emplace(connection, Region{0, UINT64_MAX, key}, host_, counters_);
  } else {
    replicator_->add_member(connection, {client.join.address, client.join.length, client.join.key});
  }
  client.stage = Stage::kConnecting;
  client.deadline = now + timeout_;
  client.hellos_left = route.features ? 0 : kHelloAttempts;
  if (route.features) handle_features(client, *route.features);
  tell(client, control::Connect{connection.local, mtu_, key});
}

void Group::handle_features(const Client& client, uint32_t features) {
  if (&client == sender_ && (features & wire::kSelectiveRecovery) != 0) replicator_->allow_selective();
}

void Group::handle_ready(Client& client) {
  client.stage = Stage::kActive;
  client.deadline = kNever;
  if (&client == sender_) return;
  tell(*sender_, control::Joined{static_cast<uint32_t>(client.id), client.label(), client.join.length});
}

uint64_t Group::least_window() const {
  uint64_t least = 0;
  for (const Client* member : members_) {
    if (member->window_bytes != 0 && (least == 0 || member->window_bytes < least))
      least = member->window_bytes;
  }
  return least;
}

void Group::update_sender() {
  if (sender_ == nullptr) return;
  uint32_t waiting = 0;
  bool connecting = sender_->stage == Stage::kConnecting;
  uint64_t mark = UINT64_MAX;
  for (const Client* member : members_) {
    waiting += member->stage == Stage::kWaiting;
    connecting |= member->stage == Stage::kConnecting;
    if (member->stage == Stage::kActive) mark = std::min(mark, member->mark);
  }
  if (std::exchange(waiting_told_, waiting) != waiting) tell(*sender_, control::Waiting{waiting});
  if (mark != UINT64_MAX && std::exchange(mark_told_, mark) != mark) tell(*sender_, control::Progress{mark});
  if (admitting_ && !connecting) {
    admitting_ = false;
    tell(*sender_, control::Admitted{least_window()});
  }
}

void Group::check_members(Time now) {
  if (!replicator_) return;
  for (Client* member : std::vector(members_)) {
    const Leg* leg = replicator_->find_leg(member->connection.local);
    if (leg == nullptr) continue;
    if (const auto cause = cause_of_death(*leg, timeout_, now)) expel(*member, *cause);
  }
}

}  // namespace verbena::multicast
