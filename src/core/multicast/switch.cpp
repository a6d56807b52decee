#include "core/multicast/switch.hpp"

#include <algorithm>
#include <bit>

#include "core/base/units.hpp"

namespace verbena::multicast {
namespace {

constexpr Duration kCheckInterval = std::chrono::milliseconds(50);

bool is_roce_mtu(uint16_t mtu) { return std::has_single_bit(mtu) && mtu >= 256 && mtu <= 4096; }

}  // namespace

void Switch::handle_connect(ClientId id, const wire::Path& path, Time now) {
  Client& client = clients_[id];
  client.id = id;
  client.connection.path = path;
  client.deadline = now + config_.timeout;
  if (clients_.size() > config_.max_clients) {
    dismiss(client, fmt::format("it has its limit of {} clients", config_.max_clients));
    return sweep();
  }
  host_.fill_random(client.challenge);
  host_.send_control(id, control::encode(control::Challenge{client.challenge, !config_.secret.empty()}));
}

void Switch::handle_control(ClientId id, std::span<const std::byte> bytes, Time now) {
  const auto found = clients_.find(id);
  if (found == clients_.end()) return;
  Client& client = found->second;
  client.decoder.append(bytes);
  while (client.stage != Client::Stage::kGone) {
    const auto message = client.decoder.next();
    if (message && !*message) break;
    const Result<> handled = message ? handle_message(client, **message, now) : failure_of(message);
    if (!handled) dismiss(client, handled.error().message);
  }
  sweep();
}

void Switch::handle_disconnect(ClientId id) {
  const auto found = clients_.find(id);
  if (found == clients_.end()) return;
  remove(found->second, {true, "its connection to the switch broke"});
  sweep();
}

Result<> Switch::handle_message(Client& client, const control::Message& message, Time now) {
  if (const auto* leave = std::get_if<control::Leave>(&message)) {
    remove(client, *leave);
    return {};
  }
  if (const auto* request = std::get_if<control::Join>(&message); request && client.group == nullptr) {
    client.join = *request;
    return check_join(client).and_then([&] { return join(client); });
  }
  if (client.group == nullptr || !client.group->handle_message(client, message, now)) {
    return fail("a control message of type {} is out of turn", message.index());
  }
  if (std::holds_alternative<control::Ready>(message) && client.hellos_left != 0) send_hello(client, false);
  return {};
}

Result<> Switch::check_join(const Client& client) const {
  const control::Join& request = client.join;
  if (!config_.secret.empty() &&
      !control::tokens_match(request.proof,
                             control::prove(config_.secret, false, client.challenge, request))) {
    return fail("the secret is wrong");
  }
  if (auto named = control::check_group_name(request.group); !named) return named;
  if (!is_roce_mtu(request.mtu)) return fail("{} is not an MTU of RoCE", request.mtu);
  if (request.queue_pair <= wire::kManagementQp || request.queue_pair >= wire::kMulticastQp) {
    return fail("{:#x} is not the number of an RC queue pair", raw(request.queue_pair));
  }
  if (request.length > UINT64_MAX - request.address) return fail("the region passes the end of memory");

  const auto found = groups_.find(request.group);
  if (found == groups_.end()) return {};
  const Group& group = found->second;
  if (request.as_sender && group.sender() != nullptr) {
    return fail("group {} already has a sender, {}", request.group, group.sender()->label());
  }
  if (!request.as_sender && group.member_count() >= config_.max_members) {
    return fail("group {} has its limit of {} members", request.group, config_.max_members);
  }
  return {};
}

Result<> Switch::join(Client& client) {
  const control::Join& request = client.join;
  const auto local = free_qpn();
  if (!local) return failure_of(local);
  client.connection.local = *local;
  client.connection.remote = request.queue_pair;
  client.connection.first_psn = wire::Psn(request.first_psn);
  by_qpn_[*local] = &client;

  const control::Welcome welcome{control::prove(config_.secret, true, client.challenge, request)};
  host_.send_control(client.id, control::encode(welcome));
  host_.log(fmt::format("group {}: {} {} joined", request.group, request.as_sender ? "sender" : "member",
                        client.label()));
  client.join.mtu = std::min<uint32_t>(request.mtu, config_.mtu);
  groups_.try_emplace(request.group, host_, counters_, config_.timeout).first->second.add(client);
  return {};
}

// Numbers go round, so that a late packet of an old connection finds no new one.
Result<wire::Qpn> Switch::free_qpn() {
  for (uint32_t tried = 0; tried < config_.qpn_count; ++tried) {
    const wire::Qpn number{config_.first_qpn + qpns_issued_++ % config_.qpn_count};
    const auto reserves = [number](const auto& entry) { return entry.second.reserves(number); };
    if (!by_qpn_.contains(number) && std::none_of(groups_.begin(), groups_.end(), reserves)) return number;
  }
  return fail("it has no queue-pair number left");
}

Client* Switch::find_connected(wire::Qpn local) {
  const auto found = by_qpn_.find(local);
  return found != by_qpn_.end() && found->second->is_connected() ? found->second : nullptr;
}

void Switch::handle_packet(const wire::Packet& packet, Time now) {
  if (packet.destination_qp == wire::kManagementQp) return handle_hello(packet);
  if (const Client* client = find_connected(packet.destination_qp)) {
    return client->group->replicator()->handle_packet(packet, now);
  }
  ++counters_.packets_ignored;
}

void Switch::handle_hello(const wire::Packet& packet) {
  const auto hello = wire::decode_hello(packet);
  Client* client = hello ? find_connected(hello->target) : nullptr;
  if (client == nullptr || hello->sender != client->connection.remote ||
      packet.path.source != client->connection.path.destination) {
    ++counters_.packets_ignored;
    return;
  }
  if (config_.selective) client->group->handle_features(*client, hello->features);
  if (hello->is_answer) {
    client->hellos_left = 0;
  } else {
    send_hello(*client, true);
  }
}

void Switch::send_hello(const Client& client, bool is_answer) {
  const QueuePairContext& to = client.connection;
  const uint32_t features = config_.selective ? uint32_t{wire::kSelectiveRecovery} : 0;
  const wire::Mad mad = wire::encode_hello({to.local, to.remote, features, is_answer});
  host_.send(wire::management_packet(to.path, mad), to.port);
}

void Switch::handle_timers(Time now) {
  if (now < next_check_) return;
  next_check_ = now + kCheckInterval;
  for (auto& [name, group] : groups_) group.check_members(now);
  for (auto& [id, client] : clients_) {
    if (client.stage == Client::Stage::kGone) continue;
    if (client.deadline <= now) {
      dismiss(client, fmt::format("no answer came within {}", format_duration(config_.timeout)));
    } else if (client.stage == Client::Stage::kActive && client.hellos_left != 0) {
      --client.hellos_left;
      send_hello(client, false);
    }
  }
  sweep();
}

void Switch::dismiss(Client& client, const std::string& reason) {
  host_.send_control(client.id, control::encode(control::Leave{true, "the switch refused: " + reason}));
  if (client.group == nullptr) host_.log(fmt::format("refused {}: {}", client.label(), reason));
  remove(client, {true, reason});
}

void Switch::remove(Client& client, const control::Leave& how) {
  if (client.group != nullptr) client.group->remove(client, how);
  client.stage = Client::Stage::kGone;
}

void Switch::sweep() {
  std::erase_if(clients_, [this](const auto& entry) {
    const Client& client = entry.second;
    if (client.stage != Client::Stage::kGone) return false;
    by_qpn_.erase(client.connection.local);
    host_.disconnect(client.id);
    return true;
  });
  std::erase_if(groups_, [](const auto& entry) { return entry.second.empty(); });
}

}  // namespace verbena::multicast
