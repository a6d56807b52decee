#include "nic/link/shm/ring.hpp"

#include <algorithm>
#include <cstring>

#include "core/wire/framing.hpp"
#include "os/guarded.hpp"
#include "os/spin.hpp"

namespace verbena::nic::link::shm {
namespace {

/// For a longer payload, a record of its own costs no more.
constexpr uint32_t kMaxPackedPayload = 256;
constexpr uint32_t kMaxPackBytes = kMaxPackedPackets * (kMaxPackedPayload + 2 * kCacheLine);
static_assert(kMaxPackBytes <= kMaxBurstBytes);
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

struct PackedHeader {
  wire::Opcode opcode;
  uint8_t flags;
  uint16_t length;
};

/// No field takes more room here than on the wire, but for one byte of syndrome.
uint32_t field_bytes_of(const wire::OpcodeInfo& opcode) {
  return opcode.header_bytes - wire::kBaseHeaderBytes + opcode.has(wire::kAeth);
}

constexpr uint32_t round_up(uint32_t bytes, uint32_t unit) { return (bytes + unit - 1) / unit * unit; }

/// Skips the end of the bulk area if `bytes` do not fit there.
std::byte* find_bulk(RingMemory& memory, uint32_t bytes, uint32_t& bulk_position) {
  if (const uint32_t left = kBulkBytes - bulk_position % kBulkBytes; left < bytes) bulk_position += left;
  return &memory.bulk[bulk_position % kBulkBytes];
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
  const uint32_t field_bytes = field_bytes_of(opcode);
  std::byte* own = record.tail.data();
  if (field_bytes + payload_bytes <= record.tail.size()) return {own, own + field_bytes};

  const uint32_t spilled = field_bytes <= record.tail.size() ? 0 : 2 * kCacheLine;
  const uint32_t bytes = spilled + round_up(payload_bytes, kCacheLine);
  std::byte* start = find_bulk(memory, bytes, bulk_position);
  bulk_position += bytes;
  return {spilled != 0 ? start : own, start + spilled};
}

uint8_t flags_of(const wire::Packet& packet) {
  return (packet.ack_request ? kAckRequest : 0) | (packet.solicited ? kSolicited : 0) |
         (packet.congestion_experienced ? kCongestionExperienced : 0) |
         (packet.congestion_echo ? kCongestionEcho : 0);
}

[[gnu::always_inline]] inline void put_fields(const wire::Packet& packet, const wire::OpcodeInfo& opcode,
                                              std::byte* to) {
  visit_fields(packet, opcode, [&](const auto& field) {
    std::memcpy(to, &field, sizeof field);
    to += sizeof field;
  });
}

[[gnu::always_inline]] inline void take_fields(wire::Packet& packet, wire::Opcode opcode, uint8_t flags,
                                               const std::byte* from) {
  visit_fields(packet, wire::info(opcode), [&](auto& field) {
    std::memcpy(&field, from, sizeof field);
    from += sizeof field;
  });
  packet.opcode = opcode;
  packet.ack_request = (flags & kAckRequest) != 0;
  packet.solicited = (flags & kSolicited) != 0;
  packet.congestion_experienced = (flags & kCongestionExperienced) != 0;
  packet.congestion_echo = (flags & kCongestionEcho) != 0;
}

/// Keeps the compiler from reading the ring again in place of the copy.
template <typename T>
T read_once(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  return value;
}

}  // namespace

void RingWriter::finish_record() {
  next_record().stamp.store(position_ + 1, std::memory_order_release);
  os::prefetch_for_writing(&record_at(position_ + kPrefetchRecords));
  ++position_;
}

void RingWriter::write_envelope(const Envelope& envelope) {
  static_assert(sizeof envelope <= sizeof RecordBody::tail);
  if (pack_.count != 0) finish_pack();
  envelope_ = envelope;
  RecordBody& record = next_record().body;
  record.header = {.flags = kEnvelope};
  std::memcpy(record.tail.data(), &envelope, sizeof envelope);
  finish_record();
}

bool RingWriter::write(const wire::Packet& packet) {
  const wire::Path& path = packet.path;
  if (path.source != envelope_.source || path.destination != envelope_.destination ||
      packet.partition_key != envelope_.partition_key || path.traffic_class != envelope_.traffic_class ||
      path.hop_limit != envelope_.hop_limit || position_ == 0) [[unlikely]] {
    write_envelope({path.source, path.destination, packet.partition_key, path.traffic_class, path.hop_limit});
  }
  const bool follows = position_ != published_ && packet.psn == pack_.next_psn &&
                       packet.destination_qp == pack_.destination_qp && packet.source_qp == pack_.source_qp;
  // An acknowledgement must be a whole record at once, to outlive this process.
  const bool is_short =
      packet.length <= kMaxPackedPayload && packet.count == 1 && packet.opcode != wire::Opcode::kAcknowledge;
  return follows && is_short ? pack(packet) : write_record(packet);
}

bool RingWriter::write_record(const wire::Packet& packet) {
  if (pack_.count != 0) finish_pack();
  const wire::OpcodeInfo& opcode = wire::info(packet.opcode);
  RecordBody& record = next_record().body;
  uint32_t bulk_position = bulk_position_;
  const Tail tail = locate_tail(memory_, record, opcode, packet.length, bulk_position);
  if (packet.length != 0 && !os::guarded_copy(tail.payload, packet.payload, packet.length)) return false;
  bulk_position_ = bulk_position;
  put_fields(packet, opcode, tail.fields);
  record.header = {.opcode = packet.opcode,
                   .flags = flags_of(packet),
                   .mtu = static_cast<uint16_t>(packet.count > 1 ? packet.mtu : 0),
                   .destination_qp = packet.destination_qp,
                   .source_qp = packet.source_qp,
                   .psn = packet.psn.value(),
                   .length = packet.length};
  finish_record();
  pack_.destination_qp = packet.destination_qp;
  pack_.source_qp = packet.source_qp;
  pack_.next_psn = packet.psn + 1;
  if (packet.length >= kMaxBurstBytes / 8) show_records();
  return true;
}

bool RingWriter::pack(const wire::Packet& packet) {
  if (pack_.count == 0) {
    uint32_t bulk_position = bulk_position_;
    pack_.start = pack_.end = find_bulk(memory_, kMaxPackBytes, bulk_position);
  }
  const wire::OpcodeInfo& opcode = wire::info(packet.opcode);
  const uint32_t head_bytes = sizeof(PackedHeader) + field_bytes_of(opcode);
  if (packet.length != 0 && !os::guarded_copy(pack_.end + head_bytes, packet.payload, packet.length))
    return false;
  const PackedHeader header{packet.opcode, flags_of(packet), static_cast<uint16_t>(packet.length)};
  std::memcpy(pack_.end, &header, sizeof header);
  put_fields(packet, opcode, pack_.end + sizeof header);
  pack_.end += round_up(head_bytes + packet.length, sizeof header);
  pack_.next_psn = packet.psn + 1;
  if (++pack_.count == kMaxPackedPackets) finish_pack();
  return true;
}

void RingWriter::finish_pack() {
  const auto bytes = static_cast<uint32_t>(pack_.end - pack_.start);
  find_bulk(memory_, kMaxPackBytes, bulk_position_);
  bulk_position_ += round_up(bytes, kCacheLine);
  next_record().body.header = {.flags = kPacked,
                               .mtu = static_cast<uint16_t>(pack_.count),
                               .destination_qp = pack_.destination_qp,
                               .source_qp = pack_.source_qp,
                               .psn = (pack_.next_psn - pack_.count).value(),
                               .length = bytes};
  pack_.count = 0;
  finish_record();
  // The next is likely to be as long.
  for (uint32_t at = 0; at < std::min(bytes, kPrefetchBytes); at += kCacheLine)
    os::prefetch_for_writing(&memory_.bulk[(bulk_position_ + at) % kBulkBytes]);
}

const wire::Packet* RingReader::read() {
  while (packed_left_ == 0) {
    if (corrupt_ || !has_record()) {
      streak_ = 0;
      return nullptr;
    }
    RecordBody& record = memory_.records[position_++ % kRingRecords].body;
    __builtin_prefetch(&memory_.records[position_ % kRingRecords]);
    if (++streak_ > 2) __builtin_prefetch(&memory_.records[(position_ + kPrefetchRecords) % kRingRecords]);
    const auto header = read_once<RecordHeader>(&record.header);
    if ((header.flags & kEnvelope) != 0) [[unlikely]] {
      const auto envelope = read_once<Envelope>(record.tail.data());
      packet_.path = {envelope.source, envelope.destination, 0, envelope.traffic_class, envelope.hop_limit};
      packet_.partition_key = envelope.partition_key;
      continue;
    }
    packet_.destination_qp = wire::Qpn(raw(header.destination_qp) & raw(wire::kMulticastQp));
    packet_.source_qp = wire::Qpn(raw(header.source_qp) & raw(wire::kMulticastQp));
    if ((header.flags & kPacked) == 0) {
      corrupt_ = !parse(record, header);
      return corrupt_ ? nullptr : &packet_;
    }
    corrupt_ = !open_pack(header);
  }
  if (unpack()) return &packet_;
  corrupt_ = true;
  packed_left_ = 0;
  return nullptr;
}

bool RingReader::parse(RecordBody& record, const RecordHeader& header) {
  const wire::OpcodeInfo& opcode = wire::info(header.opcode);
  if (!opcode.valid() || header.length > kMaxBurstBytes) return false;
  const Tail tail = locate_tail(memory_, record, opcode, header.length, bulk_position_);
  take_fields(packet_, header.opcode, header.flags, tail.fields);
  packet_.psn = wire::Psn(header.psn);
  packet_.mtu = header.mtu;
  packet_.count = header.mtu == 0 ? 1 : wire::packets_for(header.length, header.mtu);
  packet_.length = header.length;
  packet_.payload = tail.payload;
  return wire::is_well_formed(packet_);
}

bool RingReader::open_pack(const RecordHeader& header) {
  if (header.length > kMaxPackBytes) return false;
  packed_at_ = find_bulk(memory_, kMaxPackBytes, bulk_position_);
  packed_end_ = packed_at_ + header.length;
  packed_left_ = header.mtu;
  bulk_position_ += round_up(header.length, kCacheLine);
  for (uint32_t at = 0; at < std::min(header.length, kPrefetchBytes); at += kCacheLine)
    __builtin_prefetch(packed_at_ + at);
  packet_.psn = wire::Psn(header.psn) - 1;
  packet_.mtu = 0;
  packet_.count = 1;
  return true;
}

bool RingReader::unpack() {
  if (packed_end_ - packed_at_ < static_cast<ptrdiff_t>(sizeof(PackedHeader))) return false;
  const auto header = read_once<PackedHeader>(packed_at_);
  const wire::OpcodeInfo& opcode = wire::info(header.opcode);
  const uint32_t head_bytes = sizeof header + field_bytes_of(opcode);
  const uint32_t bytes = round_up(head_bytes + header.length, sizeof header);
  if (!opcode.valid() || packed_end_ - packed_at_ < bytes) return false;
  take_fields(packet_, header.opcode, header.flags, packed_at_ + sizeof header);
  packet_.psn = packet_.psn + 1;
  packet_.length = header.length;
  packet_.payload = packed_at_ + head_bytes;
  packed_at_ += bytes;
  // One acknowledgement will answer them all, so a request for one moves on to the last.
  if (opcode.operation <= wire::Operation::kWrite) {
    pack_asks_ |= packet_.ack_request;
    const bool goes_on = packed_left_ > 1 && packed_at_ < packed_end_ &&
                         wire::info(read_once<wire::Opcode>(packed_at_)).operation <= wire::Operation::kWrite;
    packet_.ack_request = !goes_on && std::exchange(pack_asks_, false);
  }
  --packed_left_;
  return header.length == 0 || opcode.has(wire::kPayload);
}

void RingReader::note_writer_gone() {
  const uint32_t stamp = memory_.staged.stamp.load(std::memory_order_acquire);
  Record& place = memory_.records[(stamp - 1) % kRingRecords];
  if (stamp - 1 - position_ >= kRingRecords || place.stamp == stamp) return;
  place.body = memory_.staged.body;
  place.stamp = stamp;
}

}  // namespace verbena::nic::link::shm
