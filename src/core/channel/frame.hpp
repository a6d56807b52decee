#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "core/base/result.hpp"

// A frame is the payload of one SEND. All numbers are in network order.
//
//   | version:1 | record | record | ...        record = | type:1 | channel:4 | fields | payload of Data |
//
// A frame without records is a heartbeat.
namespace verbena::channel {

using ChannelId = uint32_t;

inline constexpr uint8_t kFrameVersion = 1;
/// A message up to this size travels in a frame. A larger one is written to a place that the receiver names.
inline constexpr uint32_t kMaxFramedBytes = 16 << 10;
/// The part of a frame that the sender assembles. The last record's payload may follow from elsewhere.
inline constexpr uint32_t kFrameHeadBytes = 4 << 10;
inline constexpr uint32_t kMaxFrameBytes = kFrameHeadBytes + kMaxFramedBytes;

/// With the fields of each, and their widths in bytes.
enum class RecordType : uint8_t {
  kHello,    ///< credit of a new channel:4, largest message:4, heartbeat interval in ms:4. Comes first.
  kOpen,     ///< priority:1, weight:2
  kData,     ///< size:4. A whole message.
  kOffer,    ///< size:4. Asks where to write a large message.
  kPlace,    ///< address:8, key:4. Answers the channel's oldest open offer.
  kWritten,  ///< The oldest placed message is complete.
  kGrant,    ///< credit:4
  kDemand,   ///< sum of grants seen:4, credit given back:4, credit needed:4
  kRecall,   ///< Asks for a demand, so that unused credit comes back.
  kClose,    ///< Follows the channel's last message. Each side sends one.
  kLimit,    ///< channels that the peer may have open:4. Follows the hello.
  kGoodbye,  ///< Follows the connection's last message. Each side sends one.
};

struct Record {
  RecordType type = RecordType::kHello;
  ChannelId channel = 0;
  std::array<uint64_t, 3> fields{};
};

/// Takes any bytes, and never reads outside them.
class FrameReader {
 public:
  static Result<FrameReader> open(std::span<const std::byte> frame);

  bool at_end() const { return rest_.empty(); }
  /// Not at the end.
  Result<Record> next();
  /// Of the Data record that next() last gave.
  std::span<const std::byte> payload() const { return payload_; }

 private:
  explicit FrameReader(std::span<const std::byte> records) : rest_(records) {}

  std::span<const std::byte> rest_;
  std::span<const std::byte> payload_;
};

class FrameWriter {
 public:
  /// No record is longer, its payload aside.
  static constexpr size_t kMaxRecordBytes = 17;

  explicit FrameWriter(std::span<std::byte> buffer);

  bool has_room(size_t payload_bytes = 0) const {
    return size_ + kMaxRecordBytes + payload_bytes <= buffer_.size();
  }
  std::span<const std::byte> bytes() const { return buffer_.first(size_); }

  /// There must be room.
  void append(const Record& record);
  /// Likewise. Without its payload, the record must be the last, and the payload follows from elsewhere.
  void append_data(ChannelId channel, uint32_t size, std::span<const std::byte> payload);

 private:
  std::span<std::byte> buffer_;
  size_t size_ = 1;
};

}  // namespace verbena::channel
