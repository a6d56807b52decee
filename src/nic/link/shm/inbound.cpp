#include "nic/link/shm/inbound.hpp"

#include "nic/link/rendezvous.hpp"

namespace verbena::nic::link::shm {
namespace {

/// A poll takes a receive for each of these before the program can post another.
constexpr uint32_t kBatchPackets = 32;
constexpr uint32_t kBatchBytes = 7 * kMaxBurstBytes;

}  // namespace

Result<> Inbound::take_errand(Receiver& owner) {
  const auto errand = receive_errand(socket_);
  if (!errand) {
    hung_up_ = errand.error().code != EAGAIN && errand.error().code != EMFILE;
    return failure_of(errand);
  }
  hung_up_ = true;
  if (errand->first == Errand::kRing) return attach(errand->second);
  if (errand->first == Errand::kDescribe) os::write_all(errand->second.get(), owner.describe());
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
  for (uint32_t packets = 0; packets < kBatchPackets && bytes < kBatchBytes; ++packets) {
    const wire::Packet* packet = reader_->read();
    if (packet == nullptr) return;
    bytes += packet->length;
    receiver.handle_packet(*packet);
    if (reader_->release() && take_request(memory_->writer_waits)) ring_doorbell(socket_);
  }
}

void Inbound::set_sleeping(bool sleeping) {
  if (memory_ != nullptr && memory_->reader_sleeps != uint32_t{sleeping}) memory_->reader_sleeps = sleeping;
}

void Inbound::handle_input() {
  if (!reader_ || hung_up_ || clear_doorbells(socket_)) return;
  hung_up_ = true;
  reader_->note_writer_gone();
}

}  // namespace verbena::nic::link::shm
