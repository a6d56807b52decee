#include "nic/link/shm/inbound.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include "nic/link/rendezvous.hpp"

namespace verbena::nic::link::shm {
namespace {

/// A poll takes a receive for each of these, and the rest of their last batch, before the program can post
/// another.
constexpr uint32_t kPacketsInPoll = 16;
constexpr uint32_t kBytesInPoll = 7 * kMaxBurstBytes;

}  // namespace

Result<> Inbound::take_errand(Receiver& owner) {
  const auto call = receive_errand(socket_);
  hung_up_ = call || call.error().code != EAGAIN;
  if (!call) return failure_of(call);
  if (call->errand == Errand::kRingOrUdp) {
    // The last descriptors are left to the program.
    if (!call->file || os::is_among_last(socket_) || !attach(*call->file)) refuse_ring(socket_);
    return {};
  }
  if (!call->file) {
    hung_up_ = false;
    return failure_of(call->file);
  }
  const int file = call->file->get();
  if (call->errand == Errand::kRing) return attach(*call->file);
  if (call->errand == Errand::kDescribe) os::write_all(file, owner.describe());
  if (FaultCommand command; call->errand == Errand::kFault &&
                            syscall(SYS_pread64, file, &command, sizeof command, 0L) == sizeof command &&
                            owner.handle_fault_command(command)) {
    os::write_all(file, "!");
  }
  return {};
}

Result<> Inbound::attach(const os::Descriptor& file) {
  auto mapping = os::map_sealed_file(file, sizeof(RingMemory));
  if (!mapping) return failure_of(mapping);
  auto* memory = static_cast<RingMemory*>(mapping->get());
  if (memory->version != kRingVersion) return refuse(EPROTO, "a peer runs another version of Verbena");
  mapping_ = std::move(*mapping);
  memory_ = memory;
  hung_up_ = false;
  reader_.emplace(*memory);
  return {};
}

void Inbound::receive(Receiver& receiver) {
  if (!reader_) return;
  uint32_t bytes = 0;
  for (size_t packets = 0; packets < kPacketsInPoll && bytes < kBytesInPoll;) {
    const wire::Batch batch = reader_->read();
    if (batch.empty()) return;
    packets += batch.size();
    bytes += batch.front().length;
    receiver.handle_batch(batch);
    if (reader_->release() && take_request(memory_->writer_waits)) ring_doorbell(socket_);
  }
}

void Inbound::set_sleeping(bool sleeping) {
  if (memory_ != nullptr && memory_->reader_sleeps != uint32_t{sleeping}) memory_->reader_sleeps = sleeping;
}

void Inbound::handle_input() {
  if (!reader_ || hung_up_ || clear_doorbells(socket_) == CallState::kOpen) return;
  hung_up_ = true;
  reader_->note_writer_gone();
}

}  // namespace verbena::nic::link::shm
