#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "core/wire/packet.hpp"
#include "nic/link/shm/loan.hpp"

// A ring carries packets one way between two processes. This file has no system calls.
//
//   records   [ 64 B ][ 64 B ][ 64 B ] ...   one for each packet or burst; a short one fits whole
//                          |       |
//   bulk      [ ... | tail of it | tail of it | ... ]   in the same order, never split at the end
//
// A record's tail is the fields that its opcode has, then the payload. The reader watches the stamp of the
// next record, so a short message costs one cache line.
namespace verbena::nic::link::shm {

inline constexpr uint32_t kRingVersion = 1;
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
  kPlaced = 1 << 4,    ///< The writer has put the payload in place itself.
  kEnvelope = 1 << 5,  ///< No packet: the tail is the Envelope of those that follow.
  /// The payload is still in the writer, as the Loan that ends the tail says. It takes a full burst's room.
  kLent = 1 << 6,
};

/// What a reader takes besides plain records. A writer uses only those that it knows, so a new one needs no
/// new version.
enum ReaderFeature : uint32_t {
  kTakesTrains = 1 << 0,
  kTakesLoans = 1 << 1,
};

struct RecordHeader {
  wire::Opcode opcode;
  uint8_t flags;
  uint16_t mtu;  ///< Of a burst. For a train, its count; otherwise 0.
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
  uint64_t writer_address;  ///< Where the writer has mapped this, for the reader to try a loan on.
  /// The records and bulk bytes that the reader is done with, in the low and the high half.
  alignas(2 * kCacheLine) std::atomic<uint64_t> consumed;
  /// Set by the one who wants a doorbell, and cleared by the one who rings it.
  alignas(2 * kCacheLine) std::atomic<uint32_t> reader_sleeps;
  std::atomic<uint32_t> writer_waits;
  uint32_t reserved;  ///< Stays 0: to some writers of this version, more would offer loans of another form.
  std::atomic<uint32_t> reader_features;
  alignas(2 * kCacheLine) GrantSlot grant;  ///< The reader's, for the writer to place WRITEs.
  LoanSlots loans;
  alignas(4096) std::array<Record, kRingRecords> records;
  std::array<std::byte, kBulkBytes> bulk;
};
static_assert(offsetof(RingMemory, grant) == 384 && offsetof(RingMemory, records) == 4096,
              "processes of different releases share rings");

constexpr bool is_reliable_write(wire::Opcode opcode) {
  return opcode >= wire::Opcode::kWriteFirst && opcode <= wire::Opcode::kWriteOnlyImmediate;
}

/// Whether the other end has asked for a doorbell. No fence comes before this, so a request can cross with
/// the news that it is about. The one who asks therefore looks again a moment later.
inline bool take_request(std::atomic<uint32_t>& request) {
  return request.load(std::memory_order_relaxed) != 0 && request.exchange(0) != 0;
}

class RingWriter {
 public:
  explicit RingWriter(RingMemory& memory) : memory_(memory) {
    memory.version = kRingVersion;
    memory.writer_address = reinterpret_cast<uintptr_t>(&memory);
  }

  /// Whether write() can take a burst, and leave room for `spare` short packets.
  bool has_room(uint32_t spare) {
    if (fits(spare)) return true;
    look_at_reader();
    return fits(spare);
  }
  /// False if the payload cannot be read. With a length and no payload, the packet counts as placed.
  bool write(const wire::Packet& packet, bool lend = false);
  /// Shows the reader what has been written. Short records appear together, so that an acknowledgement is
  /// seen with the message that it follows.
  void publish() {
    if (published_ == position_) return;
    Record& first = record_at(published_);
    first.body = staged_;
    first.stamp.store(published_ + 1, std::memory_order_release);
    published_ = position_;
  }
  uint32_t position() const { return position_; }
  /// How many records the reader had released, when this last looked.
  uint32_t read_position() const { return static_cast<uint32_t>(consumed_); }
  void look_at_reader() { consumed_ = memory_.consumed.load(std::memory_order_acquire); }

 private:
  bool fits(uint32_t spare) const {
    // An envelope may come first, and the end of the bulk area may have to be skipped.
    return position_ - static_cast<uint32_t>(consumed_) <= kRingRecords - 2 - spare &&
           bulk_position_ - static_cast<uint32_t>(consumed_ >> 32) <=
               kBulkBytes - 2 * (kMaxBurstBytes + 2 * kCacheLine) - spare * 512;
  }
  Record& record_at(uint32_t position) { return memory_.records[position % kRingRecords]; }
  RecordBody& next_body() { return position_ == published_ ? staged_ : record_at(position_).body; }
  void write_envelope(const Envelope& envelope);
  void finish_record();

  RingMemory& memory_;
  /// The first record to publish is built here, since the reader keeps taking its cache line away.
  RecordBody staged_{};
  Envelope envelope_{};
  uint32_t position_ = 0;
  uint32_t published_ = 0;
  uint32_t bulk_position_ = 0;
  uint64_t consumed_ = 0;
};

/// Trusts nothing in the ring, and reads each field once, since the writer can change it at any time.
class RingReader {
 public:
  RingReader(RingMemory& memory, uint32_t features) : memory_(memory), features_(features) {
    memory.reader_features = features;
  }

  bool has_record() const {
    return !corrupt_ &&
           memory_.records[position_ % kRingRecords].stamp.load(std::memory_order_acquire) == position_ + 1;
  }
  /// The next packet, or null. It is well formed, and its payload lies in the ring until release().
  wire::Packet* read();
  /// Where the writer keeps that packet's payload. Its address is 0 unless it is lent, and then the payload
  /// is only room for kMaxBurstBytes of it.
  const Loan& loan() const { return loan_; }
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
  uint32_t position() const { return position_; }
  /// It met a record that no writer makes, and reads no further.
  bool corrupt() const { return corrupt_; }

 private:
  bool parse(RecordBody& record, const RecordHeader& header);

  RingMemory& memory_;
  uint32_t features_;
  wire::Packet packet_;
  uint32_t position_ = 0;
  uint32_t bulk_position_ = 0;
  uint64_t released_ = 0;
  Loan loan_;
  uint32_t streak_ = 0;
  bool corrupt_ = false;
};

}  // namespace verbena::nic::link::shm
