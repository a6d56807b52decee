#include "nic/link/shm/ring.hpp"

#include <algorithm>
#include <cstring>

#include "core/wire/framing.hpp"
#include "os/guarded.hpp"
#include "os/spin.hpp"

namespace verbena::nic::link::shm {
namespace {

constexpr size_t kLoanOffset = sizeof RecordBody::tail - sizeof(Loan);
/// The writer takes a record's cache line this far ahead, and a reader that is behind does likewise.
constexpr uint32_t kPrefetchRecords = 6;
constexpr uint32_t kPrefetchBytes = 12 * kCacheLine;

/// Calls `visit` for each field that the opcode has after the base header.
template <typename Packet, typename Visit>
[[gnu::always_inline]] inline void visit_fields(Packet& packet, const wire::OpcodeInfo& opcode, Visit visit) {
  if (opcode.header_bytes == wire::kBaseHeaderBytes) return;
  if (opcode.has(wire::kDeth)) visit(packet.queue_key);
  if (opcode.has(wire::kReth | wire::kAtomicTarget)) {
    visit(packet.remote_address);
    visit(packet.remote_key);
  }
  if (opcode.has(wire::kReth)) visit(packet.dma_length);
  if (opcode.has(wire::kAeth)) {
    visit(packet.syndrome);
    visit(packet.msn);
  }
  if (opcode.has(wire::kImmediate | wire::kInvalidate)) visit(packet.immediate);
  for (size_t i = 0; i < opcode.words; ++i) visit(packet.words[i]);
}

struct Tail {
  std::byte* fields;
  std::byte* payload;
};

/// Both ends work out where a tail is, so the ring holds no offsets to check. `payload_bytes` is at most a
/// burst.
[[gnu::always_inline]] inline Tail locate_tail(RingMemory& memory, RecordBody& record,
                                               const wire::OpcodeInfo& opcode, uint32_t payload_bytes,
                                               uint32_t& bulk_position) {
  // No field takes more room here than on the wire, but for one byte of syndrome.
  const uint32_t field_bytes = opcode.header_bytes - wire::kBaseHeaderBytes + opcode.has(wire::kAeth);
  std::byte* own = record.tail.data();
  if (field_bytes + payload_bytes <= record.tail.size()) return {own, own + field_bytes};

  const uint32_t spilled = field_bytes <= record.tail.size() ? 0 : 2 * kCacheLine;
  const uint32_t bytes = spilled + (payload_bytes + kCacheLine - 1) / kCacheLine * kCacheLine;
  if (const uint32_t left = kBulkBytes - bulk_position % kBulkBytes; left < bytes) bulk_position += left;
  std::byte* start = &memory.bulk[bulk_position % kBulkBytes];
  bulk_position += bytes;
  return {spilled != 0 ? start : own, start + spilled};
}

bool may_be_lent(const RecordHeader& header) {
  return header.length >= kShortestLoan && header.mtu != 0 && header.mtu <= wire::kMaxPayloadBytes;
}

uint8_t flags_of(const wire::Packet& packet, bool lend) {
  return (lend ? kLent : 0) | (packet.ack_request ? kAckRequest : 0) | (packet.solicited ? kSolicited : 0) |
         (packet.congestion_experienced ? kCongestionExperienced : 0) |
         (packet.congestion_echo ? kCongestionEcho : 0) |
         (packet.payload == nullptr && packet.length != 0 ? kPlaced : 0);
}

}  // namespace

void RingWriter::finish_record() {
  if (position_ != published_) record_at(position_).stamp.store(position_ + 1, std::memory_order_release);
  os::prefetch_for_writing(&record_at(position_ + kPrefetchRecords));
  ++position_;
}

void RingWriter::write_envelope(const Envelope& envelope) {
  static_assert(sizeof envelope <= sizeof RecordBody::tail);
  envelope_ = envelope;
  RecordBody& record = next_body();
  record.header = {.flags = kEnvelope};
  std::memcpy(record.tail.data(), &envelope, sizeof envelope);
  finish_record();
}

bool RingWriter::write(const wire::Packet& packet, bool lend) {
  const wire::Path& path = packet.path;
  const Envelope envelope{path.source, path.destination, packet.partition_key, path.traffic_class,
                          path.hop_limit};
  if (envelope != envelope_ || position_ == 0) [[unlikely]] {
    write_envelope(envelope);
  }
  const wire::OpcodeInfo& opcode = wire::info(packet.opcode);
  RecordBody& record = next_body();
  const uint32_t payload_bytes = packet.payload != nullptr ? packet.length : 0;
  uint32_t bulk_position = bulk_position_;
  Tail tail = locate_tail(memory_, record, opcode, lend ? kMaxBurstBytes : payload_bytes, bulk_position);
  if (lend) {
    Loan loan{reinterpret_cast<uintptr_t>(packet.payload)};
    constexpr size_t kWord = sizeof loan.last_word;
    if (!os::guarded_copy(&loan.last_word, packet.payload + packet.length - kWord, kWord)) return false;
    std::memcpy(&record.tail[kLoanOffset], &loan, sizeof loan);
  } else if (payload_bytes != 0 && !os::guarded_copy(tail.payload, packet.payload, payload_bytes)) {
    return false;
  }
  bulk_position_ = bulk_position;
  visit_fields(packet, opcode, [&](const auto& field) {
    std::memcpy(tail.fields, &field, sizeof field);
    tail.fields += sizeof field;
  });
  record.header = {.opcode = packet.opcode,
                   .flags = flags_of(packet, lend),
                   .mtu = static_cast<uint16_t>(packet.opcode == wire::Opcode::kTrain ? packet.count
                                                : packet.count > 1                    ? packet.mtu
                                                                                      : 0),
                   .destination_qp = packet.destination_qp,
                   .source_qp = packet.source_qp,
                   .psn = packet.psn.value(),
                   .length = packet.length};
  finish_record();
  if (payload_bytes >= kMaxBurstBytes / 8) publish();
  if (packet.opcode == wire::Opcode::kTrain) {
    // The next is likely to be as long.
    for (uint32_t at = 0; at < std::min(payload_bytes, kPrefetchBytes); at += kCacheLine)
      os::prefetch_for_writing(&memory_.bulk[(bulk_position + at) % kBulkBytes]);
  }
  return true;
}

wire::Packet* RingReader::read() {
  while (has_record()) {
    RecordBody& record = memory_.records[position_++ % kRingRecords].body;
    __builtin_prefetch(&memory_.records[position_ % kRingRecords]);
    if (++streak_ > 2) __builtin_prefetch(&memory_.records[(position_ + kPrefetchRecords) % kRingRecords]);
    const RecordHeader header = record.header;
    std::atomic_signal_fence(std::memory_order_seq_cst);  // Keeps the compiler from reading it again.
    if ((header.flags & kEnvelope) == 0) [[likely]] {
      corrupt_ = !parse(record, header);
      return corrupt_ ? nullptr : &packet_;
    }
    Envelope envelope{};
    std::memcpy(&envelope, record.tail.data(), sizeof envelope);
    packet_.path = {envelope.source, envelope.destination, 0, envelope.traffic_class, envelope.hop_limit};
    packet_.partition_key = envelope.partition_key;
  }
  streak_ = 0;
  return nullptr;
}

bool RingReader::parse(RecordBody& record, const RecordHeader& header) {
  const wire::OpcodeInfo& opcode = wire::info(header.opcode);
  const bool placed = (header.flags & kPlaced) != 0;
  const bool is_train = header.opcode == wire::Opcode::kTrain;
  uint32_t room = header.length;
  loan_.address = 0;
  if ((header.flags & (kPlaced | kLent)) != 0) [[unlikely]] {
    if (!is_reliable_write(header.opcode) || header.length > kLongestLoan) return false;
    if (!placed) std::memcpy(&loan_, &record.tail[kLoanOffset], sizeof loan_);
    if (!placed && ((features_ & kTakesLoans) == 0 || loan_.address == 0 || !may_be_lent(header)))
      return false;
    room = placed ? 0 : kMaxBurstBytes;
  }
  if (!opcode.valid() || room > kMaxBurstBytes || (is_train && (features_ & kTakesTrains) == 0)) return false;

  Tail tail = locate_tail(memory_, record, opcode, room, bulk_position_);
  for (uint32_t at = 0; is_train && at < std::min(room, kPrefetchBytes); at += kCacheLine)
    __builtin_prefetch(tail.payload + at);
  visit_fields(packet_, opcode, [&](auto& field) {
    std::memcpy(&field, tail.fields, sizeof field);
    tail.fields += sizeof field;
  });
  packet_.opcode = header.opcode;
  packet_.ack_request = (header.flags & kAckRequest) != 0;
  packet_.solicited = (header.flags & kSolicited) != 0;
  packet_.congestion_experienced = (header.flags & kCongestionExperienced) != 0;
  packet_.congestion_echo = (header.flags & kCongestionEcho) != 0;
  packet_.destination_qp = wire::Qpn(raw(header.destination_qp) & raw(wire::kMulticastQp));
  packet_.source_qp = wire::Qpn(raw(header.source_qp) & raw(wire::kMulticastQp));
  packet_.psn = wire::Psn(header.psn);
  packet_.mtu = header.mtu;
  packet_.count = header.mtu == 0 ? 1 : is_train ? header.mtu : wire::packets_for(header.length, header.mtu);
  packet_.length = header.length;
  packet_.payload = placed ? nullptr : tail.payload;
  return wire::is_well_formed(packet_);
}

}  // namespace verbena::nic::link::shm
