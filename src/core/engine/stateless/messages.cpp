#include "core/engine/stateless/messages.hpp"

#include "core/engine/transfer.hpp"

namespace verbena::engine::stateless {

Message message_for(Kind kind, const Work& work) {
  const uint8_t shared = work.verb == Verb::kWrite ? kInline : kInline | kSolicited;
  return {.kind = kind,
          .verb = static_cast<uint8_t>(work.verb),
          .flags = static_cast<uint8_t>(work.flags & shared),
          .length = work.length,
          .immediate = work.immediate,
          .remote_key = work.remote_key,
          .remote_address = work.remote_address,
          .operand = work.operand,
          .compare = work.compare};
}

Outcome run_atomic_message(const QueuePair& queue_pair, const Message& message, uint64_t& original) {
  Work work{.verb = Verb(message.verb),
            .length = sizeof original,
            .remote_key = message.remote_key,
            .remote_address = message.remote_address,
            .operand = message.operand,
            .compare = message.compare};
  if (!work.is_atomic() && work.verb != Verb::kAtomicWrite) {
    return reject_request(queue_pair, "is no atomic operation");
  }
  wire::Packet request;
  describe_atomic(work, request);
  return run_atomic(queue_pair, request, original);
}

Status reported_status(uint8_t failure) {
  switch (Status(failure)) {
    case Status::kLocalProtectionError:
    case Status::kRemoteInvalidRequest:
    case Status::kRemoteAccessError:
    case Status::kRemoteOperationError:
    case Status::kRnrRetryExceeded: return Status(failure);
    default: return Status::kBadResponse;
  }
}

}  // namespace verbena::engine::stateless
