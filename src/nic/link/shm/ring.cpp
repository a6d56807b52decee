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
constexpr uint32_t kMaxPackBytes = wire::kMaxBatchPackets * (kMaxPackedPayload + 2 * kCacheLine);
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

bool is_short(const wire::Packet& packet) { return packet.length <= kMaxPackedPayload; }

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

void take_place(wire::Packet& packet, const RecordHeader& header, uint32_t index) {
  packet.destination_qp = wire::Qpn(raw(header.destination_qp) & raw(wire::kMulticastQp));
  packet.source_qp = wire::Qpn(raw(header.source_qp) & raw(wire::kMulticastQp));
  packet.psn = wire::Psn(header.psn) + index;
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
  envelope_ = envelope;
  RecordBody& record = next_record().body;
  record.header = {.flags = kEnvelope};
  std::memcpy(record.tail.data(), &envelope, sizeof envelope);
  finish_record();
}

size_t RingWriter::write(wire::Batch batch) {
  const wire::Packet& packet = batch.front();
  const wire::Path& path = packet.path;
  if (path.source != envelope_.source || path.destination != envelope_.destination ||
      packet.partition_key != envelope_.partition_key || path.traffic_class != envelope_.traffic_class ||
      path.hop_limit != envelope_.hop_limit || position_ == 0) [[unlikely]] {
    write_envelope({path.source, path.destination, packet.partition_key, path.traffic_class, path.hop_limit});
  }
  const bool packs = batch.size() > 1 && is_short(batch[0]) && is_short(batch[1]);
  return packs ? write_pack(batch) : size_t{write_record(packet)};
}

bool RingWriter::write_record(const wire::Packet& packet) {
  const wire::OpcodeInfo& opcode = wire::info(packet.opcode);
  RecordBody& record = next_record().body;
  uint32_t bulk_position = bulk_position_;
  const Tail tail = locate_tail(memory_, record, opcode, packet.length, bulk_position);
  if (packet.length != 0 && !os::guarded_copy_for_peer(tail.payload, packet.payload, packet.length))
    return false;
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
  if (packet.length >= kMaxBurstBytes / 8) show_records();
  return true;
}

size_t RingWriter::write_pack(wire::Batch batch) {
  uint32_t bulk_position = bulk_position_;
  std::byte* const start = find_bulk(memory_, kMaxPackBytes, bulk_position);
  std::byte* end = start;
  uint16_t count = 0;
  for (const wire::Packet& packet : batch) {
    const wire::OpcodeInfo& opcode = wire::info(packet.opcode);
    const uint32_t head_bytes = sizeof(PackedHeader) + field_bytes_of(opcode);
    if (!is_short(packet) ||
        (packet.length != 0 && !os::guarded_copy(end + head_bytes, packet.payload, packet.length)))
      break;
    const PackedHeader header{packet.opcode, flags_of(packet), static_cast<uint16_t>(packet.length)};
    std::memcpy(end, &header, sizeof header);
    put_fields(packet, opcode, end + sizeof header);
    end += round_up(head_bytes + packet.length, sizeof header);
    ++count;
  }
  if (count == 0) return 0;
  const auto bytes = static_cast<uint32_t>(end - start);
  bulk_position_ = bulk_position + round_up(bytes, kCacheLine);
  next_record().body.header = {.flags = kPacked,
                               .mtu = count,
                               .destination_qp = batch[0].destination_qp,
                               .source_qp = batch[0].source_qp,
                               .psn = batch[0].psn.value(),
                               .length = bytes};
  finish_record();
  // The next is likely to be as long.
  for (uint32_t at = 0; at < std::min(bytes, kPrefetchBytes); at += kCacheLine)
    os::prefetch_for_writing(&memory_.bulk[(bulk_position_ + at) % kBulkBytes]);
  return count;
}

wire::Batch RingReader::read() {
  while (has_packet()) {
    RecordBody& record = memory_.records[position_++ % kRingRecords].body;
    __builtin_prefetch(&memory_.records[position_ % kRingRecords]);
    if (++streak_ > 2) __builtin_prefetch(&memory_.records[(position_ + kPrefetchRecords) % kRingRecords]);
    const auto header = read_once<RecordHeader>(&record.header);
    if ((header.flags & kEnvelope) == 0) [[likely]] {
      const size_t count = (header.flags & kPacked) == 0 ? parse(record, header) : unpack(header);
      corrupt_ = count == 0;
      return {packets_.data(), count};
    }
    const auto envelope = read_once<Envelope>(record.tail.data());
    for (wire::Packet& packet : packets_) {
      packet.path = {envelope.source, envelope.destination, 0, envelope.traffic_class, envelope.hop_limit};
      packet.partition_key = envelope.partition_key;
    }
  }
  streak_ = 0;
  return {};
}

size_t RingReader::parse(RecordBody& record, const RecordHeader& header) {
  const wire::OpcodeInfo& opcode = wire::info(header.opcode);
  if (!opcode.valid() || header.length > kMaxBurstBytes) return 0;
  const Tail tail = locate_tail(memory_, record, opcode, header.length, bulk_position_);
  wire::Packet& packet = packets_[0];
  take_place(packet, header, 0);
  take_fields(packet, header.opcode, header.flags, tail.fields);
  packet.mtu = header.mtu;
  packet.count = header.mtu == 0 ? 1 : wire::packets_for(header.length, header.mtu);
  packet.length = header.length;
  packet.payload = tail.payload;
  return wire::is_well_formed(packet) ? 1 : 0;
}

size_t RingReader::unpack(const RecordHeader& header) {
  if (header.length > kMaxPackBytes || header.mtu > packets_.size()) return 0;
  const std::byte* at = find_bulk(memory_, kMaxPackBytes, bulk_position_);
  const std::byte* const end = at + header.length;
  bulk_position_ += round_up(header.length, kCacheLine);
  for (uint32_t ahead = 0; ahead < std::min(header.length, kPrefetchBytes); ahead += kCacheLine)
    __builtin_prefetch(at + ahead);
  packets_[0].mtu = 0;
  packets_[0].count = 1;
  for (uint32_t index = 0; index < header.mtu; ++index) {
    if (end - at < static_cast<ptrdiff_t>(sizeof(PackedHeader))) return 0;
    const auto packed = read_once<PackedHeader>(at);
    const wire::OpcodeInfo& opcode = wire::info(packed.opcode);
    const uint32_t head_bytes = sizeof packed + field_bytes_of(opcode);
    const uint32_t bytes = round_up(head_bytes + packed.length, sizeof packed);
    if (!opcode.has(wire::kPayload) || end - at < bytes) return 0;
    wire::Packet& packet = packets_[index];
    take_place(packet, header, index);
    take_fields(packet, packed.opcode, packed.flags, at + sizeof packed);
    packet.length = packed.length;
    packet.payload = at + head_bytes;
    at += bytes;
  }
  return header.mtu;
}

void RingReader::note_writer_gone() {
  const uint32_t stamp = memory_.staged.stamp.load(std::memory_order_acquire);
  Record& place = memory_.records[(stamp - 1) % kRingRecords];
  if (stamp - 1 - position_ >= kRingRecords || place.stamp == stamp) return;
  place.body = memory_.staged.body;
  place.stamp = stamp;
}

}  // namespace verbena::nic::link::shm
