#include "nic/link/shm/inbound.hpp"

#include <unistd.h>

#include "nic/link/rendezvous.hpp"
#include "os/guarded.hpp"

namespace verbena::nic::link::shm {
namespace {

constexpr uint32_t kBatchMessages = 32;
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
  writer_ = peer_process(socket_);
  if ((features_ & kTakesLoans) != 0 && !can_read_writer()) features_ &= ~kTakesLoans;
  offer(memory->loans.fetch, {});
  reader_.emplace(*memory, features_);
  return {};
}

bool Inbound::can_read_writer() const {
  uint32_t version = 0;
  const iovec here{&version, sizeof version};
  const iovec there{reinterpret_cast<void*>(memory_->writer_address), sizeof version};
  // Between two queue pairs of one process, a recall would wait for itself.
  return writer_ != getpid() && process_vm_readv(writer_, &here, 1, &there, 1, 0) == sizeof version;
}

void Inbound::receive(Receiver& receiver, Reader reader) {
  if (!reader_) return;
  uint32_t bytes = 0;
  for (uint32_t messages = 0; messages < kBatchMessages && bytes < kBatchBytes;) {
    wire::Packet* packet = reader_->read();
    if (packet == nullptr) return;
    messages += packet->opcode == wire::Opcode::kTrain ? packet->count : 1;
    bytes += std::min(packet->length, kMaxBurstBytes);
    if (!is_reliable_write(packet->opcode)) {
      receiver.handle_packet(*packet);
    } else if (reader_->loan().address == 0) {
      handle_write(*packet, receiver, reader);
    } else if (!fetch_loan(*packet, receiver)) {
      // The resend comes through the ring.
      memory_->reader_features &= ~kTakesLoans;
      borrower_.forget();
    }
    if (reader_->release() && take_request(memory_->writer_waits)) ring_doorbell(socket_);
  }
}

void Inbound::handle_write(const wire::Packet& burst, Receiver& receiver, Reader reader) {
  const bool is_short = burst.opcode == wire::Opcode::kWriteOnly;
  if (!is_short) borrower_.follow(burst, receiver);
  receiver.handle_packet(burst);
  if (is_short && reader != Reader::kPolling) grant_next_write(burst, receiver, reader);
}

bool Inbound::fetch_loan(wire::Packet& burst, Receiver& receiver) {
  auto* room = const_cast<std::byte*>(std::exchange(burst.payload, nullptr));
  for (uint32_t index = fetch_into_place(burst, receiver); index < burst.count;) {
    wire::Packet part = wire::slice(burst, index, std::min(burst.count - index, kMaxBurstBytes / burst.mtu));
    if (!fetch(index * burst.mtu, {room, part.length})) return false;
    part.payload = room;
    receiver.handle_packet(part);
    index += part.count;
  }
  return true;
}

uint32_t Inbound::fetch_into_place(const wire::Packet& burst, Receiver& receiver) {
  std::byte* target = borrower_.follow(burst, receiver);
  if (target == nullptr) return 0;
  if (wire::info(burst.opcode).has(wire::kImmediate)) {
    // Without a receive for its immediate data, the last packet must touch nothing.
    const wire::Packet sure = wire::slice(burst, 0, burst.count - 1);
    if (!fetch(0, {target, sure.length})) return 0;
    receiver.handle_packet(sure);
    return sure.count;
  }
  const uint64_t& last_word = reader_->loan().last_word;
  const size_t body = burst.length - sizeof last_word;
  if (!fetch(0, {target, body}) || !os::guarded_copy(target + body, &last_word, sizeof last_word)) return 0;
  receiver.handle_packet(burst);
  return burst.count;
}

bool Inbound::fetch(uint32_t offset, std::span<std::byte> target) {
  return Borrower::fetch(reader_->loan().address + offset, target, memory_->loans, writer_);
}

void Inbound::grant_next_write(const wire::Packet& write, Receiver& receiver, Reader reader) {
  const auto region = receiver.find_writable(write.destination_qp, write.remote_key);
  if (!region || region->next_psn != write.psn + write.count) return;
  granted_ = true;
  offer(memory_->grant, {.source_qp = write.source_qp,
                         .destination_qp = write.destination_qp,
                         .key = write.remote_key,
                         .position = reader_->position(),
                         .answers = reader == Reader::kPosting,
                         .region = *region});
}

void Inbound::revoke_grant() {
  borrower_.forget();
  if (std::exchange(granted_, false) && !hung_up_) revoke(memory_->grant, writer_);
}

void Inbound::set_sleeping(bool sleeping) {
  if (memory_ != nullptr && memory_->reader_sleeps != uint32_t{sleeping}) memory_->reader_sleeps = sleeping;
}

void Inbound::handle_input() {
  if (has_ring() && !clear_doorbells(socket_)) hung_up_ = true;
}

}  // namespace verbena::nic::link::shm
