#include "sim/workloads/jobs/communicator.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace verbena::sim {
namespace {

constexpr uint64_t kMaxDepth = 256;
/// In a stream's key, and so in a request's id.
constexpr uint64_t kOwnConnection = uint64_t{1} << 62;
constexpr uint64_t kMulticast = uint64_t{1} << 61;
/// In a request's id.
constexpr uint64_t kEndsMessage = uint64_t{1} << 63;

}  // namespace

Communicator::Communicator(Cluster& cluster, const Schedule& schedule, std::vector<NodeId> hosts,
                           uint8_t priority, Listener& listener)
    : cluster_(cluster),
      schedule_(schedule),
      hosts_(std::move(hosts)),
      priority_(priority),
      listener_(listener),
      request_bytes_(largest_request(cluster.scenario().transport.mtu)),
      depth_(std::min(kMaxDepth, schedule.extent().most_on_a_connection *
                                     (schedule.extent().largest_message / request_bytes_ + 1))) {}

Result<> Communicator::open() {
  for (Rank rank = 0; rank < schedule_.extent().ranks; ++rank) {
    const auto site =
        make_site(cluster_.machine(hosts_[rank]), [this](const auto& done) { handle_completion(done); });
    if (!site) return failure_of(site);
    sites_.push_back(*site);
  }
  if (!schedule_.extent().multicasts) return {};
  // A switch must have its programs before it runs.
  Result<> opened;
  schedule_.for_each_send([&](OperationId id) {
    const Operation message = schedule_.operation(id);
    if (opened && message.members != 0) opened = stream_for(id, message).map([](Stream*) {});
  });
  return opened;
}

Result<Communicator::Stream*> Communicator::stream_for(OperationId id, const Operation& message) {
  const uint64_t key = message.connection == Operation::kOwnConnection
                           ? kOwnConnection | id
                           : (message.members != 0 ? kMulticast : 0) | uint64_t{message.connection} << 32 |
                                 uint64_t{message.rank} << 16 | message.peer;
  const auto [entry, added] = streams_.try_emplace(key);
  Stream& stream = entry->second;
  if (!added) return &stream;
  stream = {.key = key, .sender = message.rank, .receiver = message.peer};
  if (message.members != 0) return connect_group(stream, message).map([&] { return &stream; });
  const auto connection = cluster_.connect(sites_[message.rank].endpoint(depth_, 0),
                                           sites_[message.peer].endpoint(0, 2 * depth_), priority_);
  if (!connection) return failure_of(connection);
  stream.connection = *connection;
  return &stream;
}

Result<> Communicator::connect_group(Stream& stream, const Operation& message) {
  stream.group = std::make_unique<Group>();
  Group& group = *stream.group;
  std::vector<NodeId> hosts{hosts_[message.rank]};
  hosts.insert(hosts.end(), &hosts_[message.peer], &hosts_[message.peer] + message.members);
  if (cluster_.scenario().verify_payload) {
    auto payload = Payload::make(cluster_, hosts, message.bytes, stream.key);
    if (!payload) return failure_of(payload);
    group.payload = std::move(*payload);
  }
  for (size_t index = 0; index < hosts.size(); ++index) {
    const Site& site = sites_[index == 0 ? message.rank : message.peer + index - 1];
    const auto queue_pair =
        site.machine->nic().create_queue_pair(site.endpoint(index == 0 ? depth_ : 0, 0).spec);
    if (!queue_pair) return failure_of(queue_pair);
    const multicast::Region region{0, message.bytes, group.payload ? group.payload->key(index) : site.region};
    if (index == 0) {
      stream.connection.client = *queue_pair;
      group.tree.emplace(cluster_, hosts[0], **queue_pair, region, priority_);
    } else if (auto added = group.tree->add_member(hosts[index], **queue_pair, region); !added) {
      return added;
    }
  }
  return {};
}

Result<uint16_t> Communicator::send(OperationId id, const Operation& message) {
  const auto found = stream_for(id, message);
  if (!found) return failure_of(found);
  Stream& stream = **found;
  if (stream.failure != Outcome::kFinished) {
    listener_.handle_end(id, stream.failure, 0);
    return stream.connection.source_port;
  }
  stream.messages.push_back({id, message.bytes});
  return post(stream).map([&] { return stream.connection.source_port; });
}

Result<> Communicator::post(Stream& stream) {
  const Site& sender = sites_[stream.sender];
  const Site& receiver = sites_[stream.receiver];
  // A message stays until its receive has completed too, so this also bounds the receives.
  while (stream.next_to_post != stream.messages.tail_position() && stream.requests < depth_ &&
         stream.next_to_post - stream.messages.head_position() < 2 * depth_) {
    Message& message = stream.messages.at_position(stream.next_to_post);
    if (cluster_.scenario().verify_payload && !stream.group && !message.payload) {
      auto made = Payload::make(cluster_, std::array{hosts_[stream.sender], hosts_[stream.receiver]},
                                message.bytes, message.id);
      if (!made) return failure_of(made);
      message.payload = std::move(*made);
    }
    const Payload* payload = stream.group ? stream.group->payload.get() : message.payload.get();
    const engine::Segment segment{
        stream.posted_bytes,
        static_cast<uint32_t>(std::min(request_bytes_, message.bytes - stream.posted_bytes)),
        payload != nullptr ? payload->key(0) : sender.region};
    const wire::Key target = payload != nullptr ? payload->key(1) : receiver.region;
    const bool last = segment.address + segment.length == message.bytes;
    const bool announced = last && !stream.group;
    const engine::SendRequest request{
        .id = stream.key | (last ? kEndsMessage : 0),
        .verb = announced ? engine::Verb::kWriteImmediate : engine::Verb::kWrite,
        .segments = {&segment, 1},
        .remote_address = segment.address,
        .remote_key = stream.group ? segment.key : target};
    if (announced) {
      auto posted =
          receiver.machine->nic().post_receive(*stream.connection.server, {stream.key}, cluster_.now());
      if (!posted) return posted;
    }
    if (auto posted = sender.machine->nic().post_send(*stream.connection.client, request, cluster_.now());
        !posted)
      return posted;
    ++stream.requests;
    stream.posted_bytes = last ? 0 : stream.posted_bytes + segment.length;
    if (last) ++stream.next_to_post;
  }
  return {};
}

void Communicator::handle_completion(const engine::Completion& completion) {
  Stream& stream = streams_.at(completion.id & ~kEndsMessage);
  if (stream.failure != Outcome::kFinished) return;
  if (completion.status != engine::Status::kSuccess) {
    stream.failure =
        completion.status == engine::Status::kRetryExceeded ? Outcome::kRetriesExceeded : Outcome::kFailed;
    while (!stream.messages.empty()) end_oldest(stream);
    return;
  }
  const bool received = completion.kind == engine::CompletionKind::kReceiveWriteImmediate;
  const bool acknowledged = (completion.id & kEndsMessage) != 0;
  if (!received) --stream.requests;
  if (acknowledged) ++stream.next_to_acknowledge;
  // The members of a group hear nothing of a WRITE, so its acknowledgement stands for its arrival.
  if (received || (acknowledged && stream.group))
    listener_.handle_arrival(stream.messages.at_position(stream.next_to_arrive++).id);
  if (stream.messages.head_position() < std::min(stream.next_to_arrive, stream.next_to_acknowledge))
    end_oldest(stream);

  if ((stream.key & kOwnConnection) == 0 || !stream.messages.empty())
    return cluster_.abort_on_failure(post(stream));
  sites_[stream.sender].machine->close(*stream.connection.client);
  sites_[stream.receiver].machine->close(*stream.connection.server);
  streams_.erase(uint64_t{stream.key});
}

void Communicator::end_oldest(Stream& stream) {
  Message message = std::move(stream.messages.front());
  stream.messages.pop_front();
  stream.ended_bytes += message.bytes;
  Outcome outcome = stream.failure;
  Payload* payload = stream.group ? stream.group->payload.get() : message.payload.get();
  if (outcome == Outcome::kFinished && payload != nullptr && !payload->check()) outcome = Outcome::kCorrupted;
  if (message.payload) cluster_.abort_on_failure(message.payload->deregister(cluster_));
  const uint64_t resends = engine::Nic::counters(*stream.connection.client).packets_resent;
  listener_.handle_end(message.id, outcome, resends - std::exchange(stream.counted_resends, resends));
}

std::vector<Communicator::Unfinished> Communicator::unfinished() const {
  std::vector<Unfinished> list;
  for (const auto& [key, stream] : streams_) {
    if (stream.messages.empty()) continue;
    uint64_t bytes =
        stream.group ? 0
                     : engine::Nic::counters(*stream.connection.server).bytes_received - stream.ended_bytes;
    uint64_t resends =
        engine::Nic::counters(*stream.connection.client).packets_resent - stream.counted_resends;
    for (size_t index = 0; index < stream.messages.size(); ++index) {
      const Message& message = stream.messages[index];
      list.push_back({message.id, std::min(bytes, message.bytes), std::exchange(resends, 0)});
      bytes -= list.back().bytes_delivered;
    }
  }
  return list;
}

}  // namespace verbena::sim
