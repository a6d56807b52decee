#include <algorithm>

#include "core/base/bad_input.hpp"
#include "core/base/units.hpp"
#include "tools/cast/chunk.hpp"
#include "tools/cast/meter.hpp"
#include "tools/cast/source_file.hpp"
#include "tools/cast/transfer.hpp"
#include "tools/common/messages.hpp"

namespace verbena::tools::cast {
namespace {

class FileSender {
 public:
  FileSender(const Transfer& transfer, SourceFile& source, bool keep_going)
      : transfer_(transfer), source_(source), meter_(transfer.quiet), group_(transfer.group, ring_) {
    group_.on_departure([this, keep_going](const GroupDeparture& departure) {
      if (has_sent_digest_ && departure.mark >= chunks_) return true;
      if (keep_going) note_loss(departure);
      return keep_going && lost_ < admitted_;
    });
  }

  Result<> run(size_t members) {
    Result<> sent = gather(members).and_then([this] { return stream(); });
    if (!sent) group_.abort(sent.error().message);
    if (sent && lost_ != 0) return fail("{} of the {} members did not get the file", lost_, admitted_);
    return sent;
  }

 private:
  void note_loss(const GroupDeparture& departure) {
    ++lost_;
    meter_.clear();
    print_error(fmt::format("lost member {}: {}", departure.member.name,
                            departure.failed ? departure.reason : "it left"));
  }

  Result<> gather(size_t members) {
    meter_.note(fmt::format("waiting for {} member{} of group {}", members, members == 1 ? "" : "s",
                            transfer_.group.group));
    const bool gathered = group_.admit(members, transfer_.wait);
    admitted_ = group_.members().size() + lost_;
    if (!gathered) {
      return fail("only {} of {} members joined group {} within {}",
                  group_.members().size() + group_.waiting(), members, transfer_.group.group,
                  format_duration(transfer_.wait));
    }
    for (const GroupMember& member : group_.members()) {
      if (member.size < kRingBytes) return fail("member {} is not `verbena cast receive`", member.name);
      meter_.note("sending to " + member.name);
    }
    return {};
  }

  Result<> await_stored(uint64_t chunks) {
    if (group_.wait_for_mark(chunks, transfer_.timeout)) return {};
    return fail("some member has stored nothing for {}; --timeout allows longer",
                format_duration(transfer_.timeout));
  }

  Result<> stream() {
    meter_.start();
    Digest digest;
    Digest::Value value{};
    while (!has_sent_digest_) {
      const std::span<std::byte> slot = slot_of(ring_, chunks_);
      uint64_t& slots_write = writes_[chunks_ % kSlots];
      if (auto emptied = await_stored(std::max(chunks_ + 1, kSlots) - kSlots); !emptied) return emptied;
      group_.wait(slots_write);

      const std::span<std::byte> room = slot.subspan(kChunkHeaderBytes);
      const auto body = source_.read(room);
      if (!body) return failure_of(body);
      Chunk chunk{.is_digest = body->empty(), .file_bytes = source_.size(), .body = *body};
      if (chunk.is_digest) {
        value = digest.finish();
        chunk.body = {room.begin(), std::ranges::copy(value, room.begin()).out};
      }
      slots_write =
          group_.write(seal_chunk(slot, chunk), slot_offset(chunks_), static_cast<uint32_t>(chunks_));
      ++chunks_;
      has_sent_digest_ = chunk.is_digest;
      if (!chunk.is_digest) digest.add(*body);
      meter_.advance(body->size(), source_.size());
    }
    if (auto stored = await_stored(chunks_); !stored) return stored;
    group_.close();
    meter_.note(fmt::format("sent {} to {} of {}", meter_.summary(), admitted_ - lost_, admitted_));
    fmt::print("{}  {}\n", Digest::to_hex(value), transfer_.path);
    return {};
  }

  const Transfer& transfer_;
  SourceFile& source_;
  Meter meter_;
  std::vector<std::byte> ring_ = std::vector<std::byte>(kRingBytes);
  GroupSender group_;
  std::array<uint64_t, kSlots> writes_{};  ///< The last from each slot.
  uint64_t chunks_ = 0;
  bool has_sent_digest_ = false;
  size_t admitted_ = SIZE_MAX;
  size_t lost_ = 0;
};

}  // namespace

Result<> send_file(const Transfer& transfer, size_t members, bool keep_going) {
  SourceFile source;
  return as_input(source.open(transfer.path)).and_then([&] {
    return FileSender(transfer, source, keep_going).run(members);
  });
}

}  // namespace verbena::tools::cast
