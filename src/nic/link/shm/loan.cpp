#include "nic/link/shm/loan.hpp"

#include <cerrno>

#include "os/spin.hpp"

namespace verbena::nic::link::shm {
namespace {

/// For less, the two system calls and the hand-over take longer than one call.
constexpr size_t kShortestSharedLoan = 24 << 10;
constexpr uintptr_t kPageBytes = 4096;

/// Under half, since the writer starts later. It ends with a page, so that neither pins one more than it
/// needs.
size_t writers_part(std::span<std::byte> target) {
  if (target.size() < kShortestSharedLoan) return 0;
  const auto start = reinterpret_cast<uintptr_t>(target.data());
  return (start + target.size() / 32 * 15) / kPageBytes * kPageBytes - start;
}

}  // namespace

bool Lender::help(GrantSlot& slot, pid_t reader) const {
  Placement placement(slot);
  errno = ECANCELED;
  if (placement.grant() == nullptr) return false;
  const Writable& part = placement.grant()->region;
  for (size_t i = 0; i < loans_.size(); ++i) {
    if (!loans_[i].bytes.contains(part.address, part.length)) continue;
    const bool pushed = placement.push({reinterpret_cast<const std::byte*>(part.address), part.length},
                                       part.location, 0, reader);
    if (pushed) placement.leave_as(GrantSlot::kDone);
    return pushed;
  }
  return false;
}

std::byte* Borrower::follow(const wire::Packet& burst, Receiver& receiver) {
  if (wire::info(burst.opcode).has(wire::kFirst)) {
    const auto region = receiver.find_writable(burst.destination_qp, burst.remote_key);
    if (!region || !region->contains(burst.remote_address, burst.dma_length)) {
      forget();
      return nullptr;
    }
    queue_pair_ = burst.destination_qp;
    next_psn_ = region->next_psn;
    next_ = reinterpret_cast<std::byte*>(region->location_of(burst.remote_address));
    left_ = burst.dma_length;
  }
  if (burst.destination_qp != queue_pair_) return nullptr;
  if (burst.psn != next_psn_ || burst.length > left_) {
    forget();
    return nullptr;
  }
  next_psn_ = next_psn_ + burst.count;
  left_ -= burst.length;
  next_ += burst.length;
  return next_ - burst.length;
}

bool Borrower::fetch(uint64_t source, std::span<std::byte> target, LoanSlots& slots, pid_t lender) {
  Placement loan(slots.fetch);
  loan.leave_as(GrantSlot::kOffered);
  const size_t shared = writers_part(target);
  if (!loan.aim(source + shared, target.size() - shared, 0)) return false;
  const bool offered =
      shared != 0 &&
      offer(slots.help, {.region = {source, shared, reinterpret_cast<uintptr_t>(target.data())}});
  const bool pulled = loan.pull(target.subspan(shared), lender);
  const bool helped = offered && withdraw(slots.help, lender);
  os::prefetch_for_writing(&slots.help);
  return pulled &&
         (shared == 0 || helped || (loan.aim(source, shared, 0) && loan.pull(target.first(shared), lender)));
}

}  // namespace verbena::nic::link::shm
