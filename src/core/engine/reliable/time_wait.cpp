#include "core/engine/reliable/time_wait.hpp"

#include "core/wire/stateless.hpp"

namespace verbena::engine {
namespace {

bool repeat_receipt(const TimeWait::Remains& remains, const wire::Packet& packet) {
  using namespace wire::stateless;
  if ((packet.opcode != kWorkRequest && packet.opcode != kCompletion) ||
      decode_receipt(packet).token != decode_receipt(remains.last_ack).token) {
    return false;
  }
  remains.tx_queue->append_control() = remains.last_ack;
  return true;
}

}  // namespace

void TimeWait::keep(Remains remains, Time now) {
  for (; !by_age_.empty(); by_age_.pop_front()) {
    const auto oldest = remains_.find(by_age_.front());
    if (oldest->second.until > now) break;
    remains_.erase(oldest);
  }
  const Qpn number = remains.last_ack.source_qp;
  if (remains_.insert_or_assign(number, std::move(remains)).second) by_age_.push_back(number);
}

bool TimeWait::answer(const wire::Packet& packet, Time now) {
  const auto found = remains_.find(packet.destination_qp);
  if (found == remains_.end()) return false;
  const Remains& remains = found->second;
  const wire::OpcodeInfo& opcode = wire::info(packet.opcode);
  if (now >= remains.until || packet.path.source != remains.last_ack.path.destination) return false;
  if (remains.last_ack.opcode == wire::stateless::kEventAck) return repeat_receipt(remains, packet);
  if (!opcode.is_request() || wire::service_of(packet.opcode) != wire::Service::kReliable ||
      packet.psn - remains.last_ack.psn > 0) {
    return false;
  }
  wire::Packet answer = remains.last_ack;
  if (opcode.has(wire::kAtomicTarget)) {
    const auto original = remains.atomics.find(packet.psn);
    if (!original) return false;
    answer.opcode = wire::Opcode::kAtomicAcknowledge;
    answer.psn = packet.psn;
    answer.words[0] = *original;
  } else if (opcode.operation != wire::Operation::kSend && opcode.operation != wire::Operation::kWrite) {
    return false;
  }
  remains.tx_queue->append_control() = answer;
  return true;
}

}  // namespace verbena::engine
