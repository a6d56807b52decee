#include "nic/link/shm/outbound.hpp"

#include "nic/link/rendezvous.hpp"
#include "os/spin.hpp"

namespace verbena::nic::link::shm {
namespace {

/// Longer than a busy machine keeps a process waiting.
constexpr Duration kPatience = std::chrono::milliseconds(500);
/// Kept from the engine, for management datagrams, which cannot wait for room.
constexpr uint32_t kSpareRecords = 64;
/// What one begin() allows: a few bursts, or many short packets.
constexpr uint32_t kPacketsAtOnce = 256;
constexpr Duration kDoorbellCanWait = std::chrono::milliseconds(1);
constexpr Duration kLoansReturnSoon = std::chrono::microseconds(100);
constexpr Duration kLoansReturnAtLast = std::chrono::milliseconds(5);

}  // namespace

Result<> Outbound::connect() {
  if (connection_) return {};
  auto socket = dial_slot(slot_);
  if (!socket) return failure_of(socket);
  const auto file = os::make_sealed_file("verbena-ring", sizeof(RingMemory));
  if (!file) return failure_of(file);
  auto mapping = os::map_sealed_file(*file, sizeof(RingMemory));
  if (!mapping) return failure_of(mapping);
  auto& memory = *static_cast<RingMemory*>(mapping->get());
  const RingWriter writer(memory);
  if (auto sent = send_errand(*socket, Errand::kRing, *file); !sent) return sent;
  if (auto added = poller_.add(*socket, *this); !added) return added;
  connection_.emplace(Connection{std::move(*socket), std::move(*mapping), memory, writer});
  if (places_writes_) connection_->reader = peer_process(connection_->socket);
  explained_.clear();
  return {};
}

void Outbound::handle_input() {
  if (!connection_ || clear_doorbells(connection_->socket)) return;
  poller_.remove(connection_->socket);
  connection_.reset();
  give_up_at_ = doorbell_due_at_ = kNever;
  stuck_ = written_ = false;
}

void Outbound::begin(Time now) {
  now_ = now;
  room_packets = kPacketsAtOnce;
  room_bytes = kMaxBurstBytes;
  room_for_write = 0;
  takes_trains = false;
  if (!connection_ || !connection_->writer.has_room(kSpareRecords)) [[unlikely]] {
    return begin_without_room(now);
  }
  give_up_at_ = kNever;
  stuck_ = false;
  connection_->lender.forget_fetched(connection_->writer.read_position());
  const uint32_t features = connection_->memory.reader_features.load(std::memory_order_acquire);
  takes_trains = (features & kTakesTrains) != 0;
  if ((features & kTakesLoans) != 0 && lends_) room_for_write = kLongestLoan;
}

void Outbound::begin_without_room(Time now) {
  if (!connection_) {
    if (const auto connected = connect(); !connected) explain_once(connected.error().message);
    return;
  }
  if (give_up_at_ == kNever) give_up_at_ = now + kPatience;
  stuck_ = now >= give_up_at_;
  if (stuck_) return explain_once("the process takes no packets; it may be stopped");
  room_packets = 0;
}

bool Outbound::send(const wire::Packet& packet) {
  room_packets -= std::min(room_packets, packet.count);
  if (!connection_ || stuck_ || !connection_->writer.has_room(0)) [[unlikely]] {
    counters_.packets_undeliverable += packet.count;
    return true;
  }
  RingWriter& writer = connection_->writer;
  if (is_reliable_write(packet.opcode)) {
    if (!send_write(packet)) return false;
  } else {
    if (!writer.write(packet)) return false;
    written_ = true;
  }
  if (wire::info(packet.opcode).is_request()) connection_->requests_end = writer.position();
  counters_.shm_packets_sent += packet.count;
  if (!writer.has_room(kSpareRecords)) room_packets = 0;
  return true;
}

bool Outbound::send_write(const wire::Packet& burst) {
  const bool lend = room_for_write != 0 && burst.length >= kShortestLoan;
  if (!lend && burst.opcode == wire::Opcode::kWriteOnly && connection_->reader != 0 && place(burst))
    return true;
  if (!connection_->writer.write(burst, lend)) return false;
  if (lend) connection_->lender.note_lent(burst, connection_->writer.position());
  written_ = true;
  return true;
}

bool Outbound::place(const wire::Packet& write) {
  Placement placement(connection_->memory.grant);
  if (!placement.allows(write, connection_->requests_end)) return false;
  if (!placement.place(write, connection_->reader)) return note_refusal();
  ++counters_.direct_writes;
  wire::Packet record = write;
  record.payload = nullptr;
  connection_->writer.write(record);
  connection_->writer.publish();
  // Only answers can have gone before it, and they too can wait for the program's next post.
  written_ = placement.grant()->answers == 0;
  if (!written_) doorbell_due_at_ = now_ + kDoorbellCanWait;
  return true;
}

bool Outbound::help_reader() {
  if (connection_->reader == 0) return false;
  if (!connection_->lender.help(connection_->memory.loans.help, connection_->reader)) return note_refusal();
  ++counters_.direct_writes;
  return true;
}

bool Outbound::note_refusal() {
  if (errno != EFAULT && errno != ECANCELED) connection_->reader = 0;
  return false;
}

void Outbound::recall_loans() {
  if (!connection_ || !connection_->lender.has_loans()) return;
  auto& [socket, mapping, memory, writer, reader, requests_end, lender] = *connection_;
  for (const Time start = os::now();;) {
    writer.look_at_reader();
    lender.forget_fetched(writer.read_position());
    if (!lender.has_loans()) return;
    const Duration waited = os::now() - start;
    if (waited > kLoansReturnAtLast) break;
    if (waited < kLoansReturnSoon) continue;
    wake_reader();
    os::nap(kLoansReturnSoon);
  }
  lender.forget_all();
  memory.reader_features &= ~kTakesLoans;
  revoke(memory.loans.fetch, peer_process(socket));
}

void Outbound::flush() {
  if (!std::exchange(written_, false) || !connection_) return;
  connection_->writer.publish();
  wake_reader();
}

void Outbound::wake_reader() {
  doorbell_due_at_ = kNever;
  if (take_request(connection_->memory.reader_sleeps)) ring_doorbell(connection_->socket);
}

void Outbound::handle_timer(Time now) {
  if (now >= doorbell_due_at_) wake_reader();
  // A full ring is looked at again, in case no sender does.
  if (now >= patience_ends()) begin(now);
}

void Outbound::watch_for_room() {
  if (connection_ && patience_ends() != kNever) connection_->memory.writer_waits = 1;
}

void Outbound::explain_once(const std::string& cause) {
  if (std::exchange(explained_, cause) == cause) return;
  receiver_.explain(
      fmt::format("packets to queue pairs {:#04x}xxxx on this host are lost: {}", slot_, cause));
}

}  // namespace verbena::nic::link::shm
