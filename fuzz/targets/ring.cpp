// Shared-memory rings: two working engines, whose packets pass through a ring that somebody scribbles on.
#include <cstring>
#include <memory>

#include "nic/link/shm/ring.hpp"
#include "traffic.hpp"

namespace verbena::fuzz {
namespace {

using namespace nic::link::shm;

/// An envelope, a packet, and one more that damage may bring to life.
constexpr size_t kRecordsInPlay = 3;
constexpr uint32_t kEveryFeature = kTakesTrains | kTakesLoans;

void check_payload(const wire::Packet& packet, const RingReader& reader, const RingMemory& memory) {
  const auto bytes = std::as_bytes(std::span(&memory, 1));
  const uint32_t length = reader.loan().address != 0 ? kMaxBurstBytes : packet.length;
  require(packet.payload == nullptr ||
              (packet.payload >= bytes.data() && packet.payload + length <= bytes.data() + bytes.size()),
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
  RingReader reader(memory, kEveryFeature);
  while (const wire::Packet* packet = reader.read()) check_payload(*packet, reader, memory);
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
        require(writer.write(packet), "a packet can be written");
        writer.publish();
        const auto records = std::as_writable_bytes(std::span(memory->records).first(kRecordsInPlay));
        input.patch(records);
        input.patch(std::span(memory->bulk).first(2 * kCacheLine));

        RingReader reader(*memory, kEveryFeature);
        const wire::Packet* read = reader.read();
        if (read != nullptr) {
          require(wire::is_well_formed(*read), "a packet from a ring is well formed");
          check_payload(*read, reader, *memory);
          packet = *read;
          if (reader.loan().address != 0) packet.payload = nullptr;
        }
        // A short payload lies in its record, so only the stamps are cleared.
        for (Record& record : std::span(memory->records).first(kRecordsInPlay)) record.stamp = 0;
        return read != nullptr;
      },
      true);
}

}  // namespace verbena::fuzz
