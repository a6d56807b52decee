#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "core/wire/packet.hpp"

// A ring carries packets one way between two processes. This file has no system calls.
//
//   records   [ 64 B ][ 64 B ][ 64 B ] ...   one for each packet or burst; a short one fits whole
//                          |       |
//   bulk      [ ... | tail of it | tail of it | ... ]   in the same order, never split at the end
//
// A record's tail is the fields that its opcode has, then the payload. The reader watches the stamp of the
// next record, so a short message costs one cache line.
//
// The short packets of a batch are packed into one record, whose tail is
//
//   | opcode, flags, length: 4 B | fields | payload |  for each, padded to 4 B
namespace verbena::nic::link::shm {

inline constexpr uint32_t kRingVersion = 2;
inline constexpr uint32_t kCacheLine = 64;
inline constexpr uint32_t kRingRecords = 2048;
inline constexpr uint32_t kBulkBytes = 512 << 10;
/// Small enough that the reader copies one burst out while the writer copies the next in.
inline constexpr uint32_t kMaxBurstBytes = 32 << 10;

enum RecordFlag : uint8_t {
  kAckRequest = 1 << 0,
  kSolicited = 1 << 1,
  kCongestionExperienced = 1 << 2,
  kCongestionEcho = 1 << 3,
  kPacked = 1 << 4,
  kEnvelope = 1 << 5,  ///< No packet: the tail is the Envelope of those that follow.
};

struct RecordHeader {
  wire::Opcode opcode;
  uint8_t flags;
  uint16_t mtu;  ///< Of a burst. In a packed record, the count of packets; otherwise 0.
  wire::Qpn destination_qp;
  wire::Qpn source_qp;
  uint32_t psn;
  uint32_t length;
};

struct RecordBody {
  RecordHeader header;
  std::array<std::byte, 40> tail;
};

struct alignas(kCacheLine) Record {
  std::atomic<uint32_t> stamp;  ///< Its position plus one, once it is complete.
  RecordBody body;
};
static_assert(sizeof(Record) == kCacheLine);

/// What seldom changes from one packet to the next.
struct Envelope {
  wire::Address source;
  wire::Address destination;
  uint16_t partition_key;
  uint8_t traffic_class;
  uint8_t hop_limit;

  bool operator==(const Envelope&) const = default;
};

/// Each group has two cache lines, because processors fetch them in pairs.
struct RingMemory {
  uint32_t version;
  /// The records and bulk bytes that the reader is done with, in the low and the high half.
  alignas(2 * kCacheLine) std::atomic<uint64_t> consumed;
  /// Set by the one who wants a doorbell, and cleared by the one who rings it.
  alignas(2 * kCacheLine) std::atomic<uint32_t> reader_sleeps;
  std::atomic<uint32_t> writer_waits;
  /// The first unpublished record is built here, since the reader keeps taking the line of its place away.
  /// The reader looks here only when the writer has died.
  alignas(2 * kCacheLine) Record staged;
  alignas(2 * kCacheLine) std::array<Record, kRingRecords> records;
  std::array<std::byte, kBulkBytes> bulk;
};

/// Whether the other end has asked for a doorbell. No fence comes before this, so a request can cross with
/// the news that it is about. The one who asks therefore looks again a moment later.
inline bool take_request(std::atomic<uint32_t>& request) {
  return request.load(std::memory_order_relaxed) != 0 && request.exchange(0) != 0;
}

class RingWriter {
 public:
  explicit RingWriter(RingMemory& memory) : memory_(memory) { memory.version = kRingVersion; }

  /// Whether write() can take a burst, and leave room for `spare` short packets.
  bool has_room(uint32_t spare) {
    if (fits(spare)) return true;
    consumed_ = memory_.consumed.load(std::memory_order_acquire);
    return fits(spare);
  }
  /// Writes one record, from the start of the batch. Gives how many packets it took: none if the first's
  /// payload cannot be read.
  size_t write(wire::Batch batch);
  /// Shows the reader what has been written, and says whether there was anything. Short records appear
  /// together, so that an acknowledgement is seen with the message that it follows.
  bool publish() {
    if (announced_ == position_) return false;
    announced_ = position_;
    show_records();
    return true;
  }

 private:
  bool fits(uint32_t spare) const {
    // An envelope may come first, and the end of the bulk area may have to be skipped.
    return position_ - static_cast<uint32_t>(consumed_) <= kRingRecords - 2 - spare &&
           bulk_position_ - static_cast<uint32_t>(consumed_ >> 32) <=
               kBulkBytes - 3 * (kMaxBurstBytes + 2 * kCacheLine) - spare * 512;
  }
  Record& record_at(uint32_t position) { return memory_.records[position % kRingRecords]; }
  Record& next_record() { return position_ == published_ ? memory_.staged : record_at(position_); }
  void show_records() {
    if (published_ == position_) return;
    Record& first = record_at(published_);
    first.body = memory_.staged.body;
    first.stamp.store(published_ + 1, std::memory_order_release);
    published_ = position_;
  }
  void write_envelope(const Envelope& envelope);
  bool write_record(const wire::Packet& packet);
  size_t write_pack(wire::Batch batch);
  void finish_record();

  RingMemory& memory_;
  Envelope envelope_{};
  uint32_t position_ = 0;
  uint32_t published_ = 0;
  uint32_t announced_ = 0;  ///< position_ at the last publish().
  uint32_t bulk_position_ = 0;
  uint64_t consumed_ = 0;
};

/// Trusts nothing in the ring, and reads each field once, since the writer can change it at any time.
class RingReader {
 public:
  explicit RingReader(RingMemory& memory) : memory_(memory) {}

  bool has_packet() const { return !corrupt_ && has_record(); }
  /// The packets of the next record, or none. They are well formed, and their payloads lie in the ring until
  /// release().
  wire::Batch read();
  /// Publishes what the writer had written and held back.
  void note_writer_gone();
  /// Gives the writer back the room of all that has been read, once that is worth a cache line. True if it
  /// did.
  bool release() {
    if (position_ - static_cast<uint32_t>(released_) < kRingRecords / 8 &&
        bulk_position_ - static_cast<uint32_t>(released_ >> 32) < kMaxBurstBytes) {
      return false;
    }
    released_ = uint64_t{bulk_position_} << 32 | position_;
    memory_.consumed.store(released_, std::memory_order_release);
    return true;
  }
  /// It met a record that no writer makes, and reads no further.
  bool corrupt() const { return corrupt_; }

 private:
  bool has_record() const {
    return memory_.records[position_ % kRingRecords].stamp.load(std::memory_order_acquire) == position_ + 1;
  }
  /// These give how many packets the record has, or 0 if it is corrupt.
  size_t parse(RecordBody& record, const RecordHeader& header);
  size_t unpack(const RecordHeader& header);

  RingMemory& memory_;
  uint32_t position_ = 0;
  uint32_t bulk_position_ = 0;
  uint64_t released_ = 0;
  uint32_t streak_ = 0;
  bool corrupt_ = false;
  std::array<wire::Packet, wire::kMaxBatchPackets> packets_;  ///< All have the last envelope.
};

}  // namespace verbena::nic::link::shm
