#include <algorithm>

#include "core/base/bad_input.hpp"
#include "core/base/units.hpp"
#include "os/staged_file.hpp"
#include "tools/cast/chunk.hpp"
#include "tools/cast/meter.hpp"
#include "tools/cast/transfer.hpp"

namespace verbena::tools::cast {
namespace {

Result<Chunk> next_chunk(GroupReceiver& group, std::span<std::byte> ring, uint64_t number, Timeout timeout) {
  const auto arrival = group.receive(timeout);
  if (!arrival && group.ended()) return fail("the sender closed the group before the end of the file");
  if (!arrival) return fail("nothing has come for {}; --timeout allows longer", format_duration(timeout));
  if (arrival->immediate != static_cast<uint32_t>(number)) {
    return fail("chunk {} came where chunk {} was due", arrival->immediate, number);
  }
  return open_chunk(slot_of(ring, number));
}

Result<> store_chunks(const Transfer& transfer, GroupReceiver& group, std::span<std::byte> ring,
                      os::StagedFile& file, Meter& meter) {
  Digest digest;
  for (uint64_t number = 0;; ++number) {
    const auto chunk = next_chunk(group, ring, number, transfer.timeout);
    if (!chunk) return failure_of(chunk);
    if (chunk->is_digest) {
      const Digest::Value value = digest.finish();
      if (!std::ranges::equal(value, chunk->body))
        return fail("the digest of what arrived is not the sender's");
      if (auto committed = file.commit(); !committed) return committed;
      group.mark(number + 1);
      meter.note("received " + meter.summary());
      fmt::print("{}  {}\n", Digest::to_hex(value), transfer.path);
      return {};
    }
    digest.add(chunk->body);
    const std::string_view bytes(reinterpret_cast<const char*>(chunk->body.data()), chunk->body.size());
    if (auto appended = file.append(bytes); !appended) return appended;
    group.mark(number + 1);
    meter.advance(chunk->body.size(), chunk->file_bytes);
  }
}

}  // namespace

Result<> receive_file(const Transfer& transfer) {
  if (transfer.path == "-") {
    return bad_input(
        fail("a file is checked before it is handed over, so it cannot go to standard output; name a file"));
  }
  os::StagedFile file(os::StagedFile::kDurable);
  if (auto opened = file.open(transfer.path); !opened) return bad_input(opened.error());
  Meter meter(transfer.quiet);
  meter.note("waiting for the sender of group " + transfer.group.group);
  std::vector<std::byte> ring(kRingBytes);
  GroupReceiver group(transfer.group, ring, transfer.wait);
  meter.start();
  Result<> stored = store_chunks(transfer, group, ring, file, meter);
  stored ? group.leave() : group.abort(stored.error().message);
  return stored;
}

}  // namespace verbena::tools::cast
