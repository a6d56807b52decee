#pragma once

#include <vector>

#include "hosted/kernel/process.hpp"

namespace verbena::hosted::device {

/// An arrival that outlasts its place in the mailbox.
class KeptPacket {
 public:
  explicit KeptPacket(const wire::Packet& packet) : packet_(packet) {
    if (packet.telemetry != nullptr) telemetry_ = *packet.telemetry;
    if (packet.payload != nullptr) payload_.assign(packet.payload, packet.payload + packet.length);
  }

  const wire::Packet& packet() {
    if (packet_.telemetry != nullptr) packet_.telemetry = &telemetry_;
    if (packet_.payload != nullptr) packet_.payload = payload_.data();
    return packet_;
  }

 private:
  wire::Packet packet_;
  wire::Telemetry telemetry_;
  std::vector<std::byte> payload_;
};

/// The caller adds the payload, and commits it.
inline Record& prepare_departure(const Record& record) {
  Record* place = kernel::exchange().adapter.departures.prepare(record);
  if (place == nullptr) kernel::abandon_run("sent more at once than the simulator can take");
  return *place;
}

}  // namespace verbena::hosted::device
