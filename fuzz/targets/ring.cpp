// Shared-memory rings: two working engines, whose packets pass through a ring that somebody scribbles on.
#include <cstring>
#include <memory>

#include "nic/link/shm/ring.hpp"
#include "traffic.hpp"

namespace verbena::fuzz {
namespace {

using namespace nic::link::shm;

/// An envelope, two packets, and one more that damage may bring to life.
constexpr size_t kRecordsInPlay = 4;

void check_batch(wire::Batch batch, const RingMemory& memory) {
  const auto bytes = std::as_bytes(std::span(&memory, 1));
  for (const wire::Packet& packet : batch) {
    require(wire::is_well_formed(packet), "a packet from a ring is well formed");
    require(packet.payload == nullptr || (packet.payload >= bytes.data() &&
                                          packet.payload + packet.length <= bytes.data() + bytes.size()),
            "a payload lies within the ring");
  }
}

/// Reads records of the input's own making, enough of them to pass the end of the bulk area.
void read_forged_records(Input& input, RingMemory& memory) {
  const auto records = std::span(memory.records).first(input.below(64));
  for (uint32_t position = 0; Record & record : records) {
    record.stamp = ++position;
    record.body.header = {.opcode = wire::Opcode(input.below(256)),
                          .length = static_cast<uint32_t>(input.below(kMaxBurstBytes + 2))};
  }
  RingReader reader(memory);
  for (wire::Batch batch; !(batch = reader.read()).empty();) check_batch(batch, memory);
  for (Record& record : records) record.stamp = 0;
}

}  // namespace

void run(Input& input) {
  static const auto memory = std::make_unique<RingMemory>();
  if (input.below(4) == 0) read_forged_records(input, *memory);
  run_traffic(
      input,
      [&](wire::Packet& packet) {
        RingWriter writer(*memory);
        // A short message may be packed with another.
        const bool follows = input.flag() && packet.opcode == wire::Opcode::kSendOnly && packet.count == 1;
        std::array packets{packet, packet};
        packets[0].psn = packet.psn - 1;
        for (wire::Batch rest = wire::Batch(packets).last(follows ? 2 : 1); !rest.empty();) {
          const size_t written = writer.write(rest);
          require(written != 0, "a packet can be written");
          rest = rest.subspan(written);
        }
        writer.publish();
        const auto records = std::as_writable_bytes(std::span(memory->records).first(kRecordsInPlay));
        input.patch(records);
        input.patch(std::span(memory->bulk).first(2 * kCacheLine));

        RingReader reader(*memory);
        bool came = false;
        for (wire::Batch batch; !(batch = reader.read()).empty(); came = true) {
          check_batch(batch, *memory);
          packet = batch.back();
        }
        // A short payload lies in its record, so only the stamps are cleared.
        for (Record& record : std::span(memory->records).first(kRecordsInPlay)) record.stamp = 0;
        return came;
      },
      8);
}

}  // namespace verbena::fuzz
