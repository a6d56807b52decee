#include "core/channel/frame.hpp"

#include <cerrno>
#include <cstring>

#include "core/base/big_endian.hpp"

namespace verbena::channel {
namespace {

constexpr size_t kRecordHeaderBytes = 5;

/// The widths of each type's fields, in the order of RecordType.
constexpr std::array<std::array<uint8_t, 3>, 12> kFieldWidths{
    {{4, 4, 4}, {1, 2}, {4}, {4}, {8, 4}, {}, {4}, {4, 4, 4}, {}, {}, {4}, {}}};
static_assert(kFieldWidths.size() == static_cast<size_t>(RecordType::kGoodbye) + 1);

uint64_t load_field(const std::byte* from, uint8_t width) {
  if (width == 4) return load_big<4>(from);
  return width == 8 ? load_big<8>(from) : width == 2 ? load_big<2>(from) : load_big<1>(from);
}

}  // namespace

Result<FrameReader> FrameReader::open(std::span<const std::byte> frame) {
  if (frame.empty()) return refuse(EPROTO, "an empty frame");
  const auto version = std::to_integer<unsigned>(frame[0]);
  if (version != kFrameVersion) {
    return refuse(EPROTO, "a frame of version {}, where this library speaks {}", version, kFrameVersion);
  }
  return FrameReader(frame.subspan(1));
}

Result<Record> FrameReader::next() {
  const auto type = std::to_integer<size_t>(rest_[0]);
  if (type >= kFieldWidths.size()) return refuse(EPROTO, "a record of unknown type {}", type);
  const auto& widths = kFieldWidths[type];
  if (rest_.size() < kRecordHeaderBytes + widths[0] + widths[1] + widths[2]) {
    return refuse(EPROTO, "a record of type {} that is cut short", type);
  }
  Record record{static_cast<RecordType>(type), static_cast<ChannelId>(load_big<4>(&rest_[1]))};
  size_t offset = kRecordHeaderBytes;
  for (size_t field = 0; field < widths.size() && widths[field] != 0; offset += widths[field++]) {
    record.fields[field] = load_field(&rest_[offset], widths[field]);
  }
  const size_t payload_bytes = record.type == RecordType::kData ? record.fields[0] : 0;
  if (payload_bytes > rest_.size() - offset || payload_bytes > kMaxFramedBytes) {
    return refuse(EPROTO, "a message of {} bytes that does not fit its frame", payload_bytes);
  }
  payload_ = rest_.subspan(offset, payload_bytes);
  rest_ = rest_.subspan(offset + payload_bytes);
  return record;
}

FrameWriter::FrameWriter(std::span<std::byte> buffer) : buffer_(buffer) {
  buffer_[0] = std::byte{kFrameVersion};
}

void FrameWriter::append(const Record& record) {
  std::byte* to = &buffer_[size_];
  store_big<1>(to, static_cast<uint8_t>(record.type));
  store_big<4>(to + 1, record.channel);
  to += kRecordHeaderBytes;
  const auto& widths = kFieldWidths[static_cast<size_t>(record.type)];
  for (size_t field = 0; field < widths.size(); ++field) {
    for (int left = widths[field]; left-- > 0;)
      *to++ = static_cast<std::byte>(record.fields[field] >> (8 * left));
  }
  size_ = to - buffer_.data();
}

void FrameWriter::append_data(ChannelId channel, uint32_t size, std::span<const std::byte> payload) {
  std::byte* to = &buffer_[size_];
  store_big<1>(to, static_cast<uint8_t>(RecordType::kData));
  store_big<4>(to + 1, channel);
  store_big<4>(to + kRecordHeaderBytes, size);
  if (!payload.empty()) std::memcpy(to + kRecordHeaderBytes + 4, payload.data(), payload.size());
  size_ += kRecordHeaderBytes + 4 + payload.size();
}

}  // namespace verbena::channel
