#include "nic/link/shm/placement.hpp"

#include <cerrno>

#include "os/descriptor.hpp"
#include "os/spin.hpp"

namespace verbena::nic::link::shm {
namespace {

using namespace std::chrono_literals;

constexpr Duration kUsualPlacement = 20us;
constexpr int kLooksAtCopy = 50000;
constexpr Duration kRevocationNap = 50us;
/// For a writer whose state cannot be seen, or that has left the slot corrupt.
constexpr Duration kLongestRevocation = 2s;

bool change_state(GrantSlot& slot, uint32_t from, uint32_t to) {
  return slot.state.load(std::memory_order_relaxed) == from && slot.state.compare_exchange_strong(from, to);
}

/// A process that is stopped or dead is not inside a system call.
bool may_be_copying(pid_t process) {
  const auto status = os::read_file(fmt::format("/proc/{}/stat", process));
  if (!status) return status.error().code != ENOENT;
  const size_t name_end = status->rfind(") ");
  return name_end == std::string::npos ||
         std::string_view("TtZX").find((*status)[name_end + 2]) == std::string::npos;
}

}  // namespace

bool offer(GrantSlot& slot, const Grant& grant) {
  // The writer may be a moment from finishing the WRITE that has just been read.
  for (int i = 0; i < 16 && slot.state == GrantSlot::kPlacing; ++i) os::relax();
  if (!change_state(slot, GrantSlot::kOffered, GrantSlot::kNone) && slot.state == GrantSlot::kPlacing)
    return false;
  slot.grant = grant;
  slot.cancelled.store(0, std::memory_order_relaxed);
  slot.state.store(GrantSlot::kOffered, std::memory_order_release);
  return true;
}

void revoke(GrantSlot& slot, pid_t copier) {
  // A copier that fills in the targets after this sees the cancellation.
  slot.cancelled = 1;
  if (change_state(slot, GrantSlot::kOffered, GrantSlot::kNone) || slot.state != GrantSlot::kPlacing) return;
  std::atomic_ref(slot.targets[1].iov_len) = 0;
  std::atomic_ref(slot.targets[0].iov_len) = 0;
  const Time start = os::now();
  for (Duration waited{0}; slot.state == GrantSlot::kPlacing; waited = os::now() - start) {
    if (waited < kUsualPlacement) continue;
    if (waited > kLongestRevocation || !may_be_copying(copier)) return;
    os::nap(kRevocationNap);
  }
}

bool withdraw(GrantSlot& slot, pid_t copier) {
  if (change_state(slot, GrantSlot::kOffered, GrantSlot::kNone)) return false;
  for (int looks = 0; looks < kLooksAtCopy && slot.state == GrantSlot::kPlacing;) ++looks;
  if (slot.state == GrantSlot::kPlacing) revoke(slot, copier);
  return slot.state == GrantSlot::kDone;
}

Placement::Placement(GrantSlot& slot) : slot_(slot) {
  if (slot.state.load(std::memory_order_relaxed) != GrantSlot::kOffered) return;
  os::prefetch_for_writing(&slot.targets);
  held_ = change_state(slot, GrantSlot::kOffered, GrantSlot::kPlacing);
  if (held_) grant_ = slot.grant;
}

Placement::~Placement() {
  if (held_) slot_.state.store(final_state_, std::memory_order_release);
}

bool Placement::allows(const wire::Packet& write, uint32_t requests_end) const {
  return held_ && has_reached(grant_.position, requests_end) && write.psn == grant_.region.next_psn &&
         write.length != 0 && write.length == write.dma_length && grant_.covers(write);
}

bool Placement::aim(uint64_t address, size_t first_part, size_t second_part) {
  errno = ECANCELED;
  if (!held_) return false;
  auto* start = reinterpret_cast<std::byte*>(address);
  slot_.targets = {{{start, first_part}, {start + first_part, second_part}}};
  if (slot_.cancelled.fetch_add(0) != 0) return false;
  errno = EFAULT;  // A copy that stops half-way sets none.
  return true;
}

bool Placement::push(std::span<const std::byte> bytes, uint64_t target, size_t last, pid_t reader) {
  const iovec source{const_cast<std::byte*>(bytes.data()), bytes.size()};
  return aim(target, bytes.size() - last, last) &&
         process_vm_writev(reader, &source, 1, slot_.targets.data(), last != 0 ? 2 : 1, 0) ==
             std::ssize(bytes);
}

bool Placement::pull(std::span<std::byte> target, pid_t lender) {
  const iovec here{target.data(), target.size()};
  return process_vm_readv(lender, &here, 1, slot_.targets.data(), 1, 0) == std::ssize(target);
}

}  // namespace verbena::nic::link::shm
