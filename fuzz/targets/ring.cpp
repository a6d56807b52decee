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

void check_payload(const wire::Packet& packet, const RingMemory& memory) {
  const auto bytes = std::as_bytes(std::span(&memory, 1));
  require(packet.payload == nullptr || (packet.payload >= bytes.data() &&
                                        packet.payload + packet.length <= bytes.data() + bytes.size()),
          "a payload lies within the ring");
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
  while (const wire::Packet* packet = reader.read()) check_payload(*packet, memory);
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
        // A packet that follows another of its queue pair may be packed.
        const bool follows = input.flag();
        const wire::Packet leader{.path = packet.path,
                                  .partition_key = packet.partition_key,
                                  .destination_qp = packet.destination_qp,
                                  .psn = packet.psn - 1,
                                  .source_qp = packet.source_qp};
        require((!follows || writer.write(leader)) && writer.write(packet), "a packet can be written");
        writer.publish();
        const auto records = std::as_writable_bytes(std::span(memory->records).first(kRecordsInPlay));
        input.patch(records);
        input.patch(std::span(memory->bulk).first(2 * kCacheLine));

        RingReader reader(*memory);
        if (follows) reader.read();
        const wire::Packet* read = reader.read();
        if (read != nullptr) {
          require(wire::is_well_formed(*read), "a packet from a ring is well formed");
          check_payload(*read, *memory);
          packet = *read;
        }
        // A short payload lies in its record, so only the stamps are cleared.
        for (Record& record : std::span(memory->records).first(kRecordsInPlay)) record.stamp = 0;
        return read != nullptr;
      },
      8);
}

}  // namespace verbena::fuzz
