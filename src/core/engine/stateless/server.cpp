#include "core/engine/stateless/server.hpp"

#include <algorithm>

namespace verbena::engine::stateless {
namespace {

constexpr size_t kMaxChainWindow = 1024;

MemoryAccess access_of(const wire::Packet& packet, const DataHeader& header) {
  const uint32_t local = packet.opcode == kPut ? uint32_t{kLocalWrite} : 0;
  const uint32_t remote = packet.opcode == kPut ? kRemoteWrite : kRemoteRead;
  const Target& target = header.target;
  return {target.key,
          target.address,
          target.length,
          header.granted ? local : remote,
          Domain(target.domain),
          packet.destination_qp};
}

}  // namespace

Server::Server(const NicConfig& config, const KeyTable& keys, TxQueues& tx_queues, Host& host,
               Counters& counters)
    : config_(config),
      keys_(keys),
      tx_queues_(tx_queues),
      host_(host),
      counters_(counters),
      tokens_(config.secret),
      recent_(config.recent_packets) {}

Context Server::context_for(const Identity& identity, Domain domain, uint8_t access) const {
  const auto number = static_cast<uint32_t>(domain);
  return {.token = tokens_.connection_token(identity, access),
          .domain_tag = tokens_.tag(identity, Right::kRemoteKeys, {.domain = number}),
          .ticket = recent_.clock(),
          .domain = number,
          .incarnation = identity.incarnation,
          .window = static_cast<uint16_t>(std::min(recent_.size() / 4, kMaxChainWindow)),
          .access = access};
}

void Server::revoke(uint32_t incarnation) {
  if (!tokens_.revoke(incarnation)) revoke_all();
}

void Server::revoke_all() {
  tokens_.change_epoch();
  epoch_began_ = recent_.tick();
}

bool Server::is_authentic(const wire::Packet& packet, const DataHeader& header) const {
  const Identity identity{packet.destination_qp, header.client, packet.path.source, header.incarnation};
  const uint64_t tag =
      header.granted
          ? tokens_.tag(identity, packet.opcode == kPut ? Right::kFill : Right::kFetch, header.target)
          : tokens_.tag(identity, Right::kRemoteKeys, {.domain = header.target.domain});
  return header.token == (tokens_.connection_token(identity, header.access) ^ tag);
}

void Server::handle_request(const wire::Packet& packet) {
  DataHeader header = decode_data_header(packet);
  if (packet.length != (packet.opcode == kPut ? header.length : 0) || header.length > config_.mtu ||
      uint64_t{header.offset} + header.length > header.target.length) [[unlikely]] {
    ++counters_.malformed_packets;
  } else if (header.ticket < epoch_began_) [[unlikely]] {
    ++counters_.stateless_retries;
    answer(packet, header, Verdict::kRenew);
  } else if (!is_authentic(packet, header)) [[unlikely]] {
    ++counters_.wrong_tokens;
  } else {
    serve(packet, header);
  }
}

void Server::serve(const wire::Packet& packet, DataHeader& header) {
  using enum RecentPackets::Action;
  const bool is_put = packet.opcode == kPut;
  const RecentPackets::Decision decision = recent_.decide(header, packet.psn);
  const bool only_answer = is_put && decision.action == kRepeat;
  // A closed connection still hears of what had arrived, in case the last answer was lost.
  if (tokens_.is_revoked(header.incarnation) && !only_answer) [[unlikely]] {
    ++counters_.wrong_tokens;
    return;
  }
  ++counters_.stateless_packets;
  counters_.duplicates_received += decision.action == kRepeat || decision.action == kIgnore;
  if (decision.action == kIgnore) return;
  if (decision.action == kRetry) {
    ++counters_.stateless_retries;
    return answer(packet, header, Verdict::kRetry);
  }

  std::byte* bytes = nullptr;
  Verdict verdict = only_answer ? Verdict::kDone : find_bytes(packet, header, bytes);
  if (is_put && bytes != nullptr && packet.payload != nullptr &&
      !host_.copy(bytes, packet.payload, packet.length)) {
    verdict = deny(packet, header);
  }
  if (verdict == Verdict::kDone) header.after = recent_.accept(header, packet.psn, decision, is_put);
  if (!is_put || packet.ack_request || verdict != Verdict::kDone) answer(packet, header, verdict, bytes);
}

Verdict Server::find_bytes(const wire::Packet& packet, const DataHeader& header, std::byte*& bytes) {
  const MemoryAccess access = access_of(packet, header);
  if (!header.granted && (header.access & access.rights) == 0) {
    ++counters_.invalid_requests;
    if (config_.explain) {
      host_.explain(packet.destination_qp,
                    packet.opcode == kPut
                        ? "the peer's request needs IBV_ACCESS_REMOTE_WRITE in qp_access_flags"
                        : "the peer's request needs IBV_ACCESS_REMOTE_READ in qp_access_flags, and a "
                          "max_dest_rd_atomic above 0");
    }
    return Verdict::kInvalidRequest;
  }
  // The key of an empty READ or WRITE is not looked at.
  if (access.length == 0) return Verdict::kDone;
  const auto start = keys_.locate(access);
  if (!start) return deny(packet, header);
  if (start.bytes != nullptr) bytes = start.bytes + header.offset;
  return Verdict::kDone;
}

Verdict Server::deny(const wire::Packet& packet, const DataHeader& header) {
  counters_.access_errors += !header.granted;
  if (config_.explain) host_.explain(packet.destination_qp, keys_.explain(access_of(packet, header)));
  return Verdict::kAccessError;
}

void Server::answer(const wire::Packet& request, DataHeader& header, Verdict verdict,
                    const std::byte* bytes) {
  wire::Path path = request.path;
  std::swap(path.source, path.destination);
  path.hop_limit = wire::Path().hop_limit;
  TxQueue& tx_queue = tx_queues_[host_.route(request.destination_qp, path, header.client).tx_queue];

  wire::Packet& packet = tx_queue.append_control();
  packet = {.path = path,
            .opcode = request.opcode == kPut ? kPutAnswer : kGetAnswer,
            .congestion_echo = request.congestion_experienced,
            .destination_qp = header.client,
            .psn = request.psn,
            .source_qp = request.destination_qp};
  if (request.telemetry != nullptr) tx_queue.attach_telemetry(*request.telemetry);
  if (request.opcode == kGet && verdict == Verdict::kDone) {
    packet.length = header.length;
    if (bytes != nullptr && header.length > 0) {
      std::byte* copy = tx_queue.attach_payload(header.length);
      if (!host_.copy(copy, bytes, header.length)) {
        // The buffer may hold another client's bytes.
        std::fill_n(copy, header.length, std::byte{0});
        verdict = deny(request, header);
      }
    }
  }
  header.verdict = verdict;
  // A ticket of this epoch would hide that the token is of the last.
  if (verdict != Verdict::kRenew) header.ticket = recent_.clock();
  encode(header, packet);
}

}  // namespace verbena::engine::stateless
