#pragma once

#include <span>

#include "core/base/ring.hpp"
#include "nic/link/receiver.hpp"
#include "nic/link/shm/placement.hpp"

// Long WRITEs, copied once and by both processes at the same time.
//
// The writer lends a burst: its record has only the address of the bytes, and their last word. When the
// reader comes to that record, it asks the writer for help with the first part and fetches the rest. What the
// writer has not begun by then, the reader fetches too.
//
//   | the writer pushes | the reader pulls         | last word |
//
// The reader stores the last word when both are done, and only then reads on. So no byte lands before all
// that was sent before its burst.
namespace verbena::nic::link::shm {

/// Below this, a system call costs more than the second copy.
inline constexpr uint32_t kShortestLoan = 16 << 10;
inline constexpr uint32_t kLongestLoan = 128 << 10;

/// Ends the record of a lent burst.
struct Loan {
  uint64_t address = 0;
  uint64_t last_word = 0;
};

/// In shared memory.
struct LoanSlots {
  alignas(128) GrantSlot fetch;  ///< The writer's leave for the reader to fetch. The reader opens it.
  alignas(128) GrantSlot help;  ///< Its region runs from `address` in the writer to `location` in the reader.
};

/// The writer's side: what the reader may still be fetching.
class Lender {
 public:
  /// Its record ends at `position`.
  void note_lent(const wire::Packet& burst, uint32_t position) {
    loans_.push_back({{reinterpret_cast<uintptr_t>(burst.payload), burst.length}, position});
  }
  /// `read` is how far the reader has come. Positions wrap, so call this at least once for each ring's worth.
  void forget_fetched(uint32_t read) {
    while (!loans_.empty() && has_reached(read, loans_.front().position)) loans_.pop_front();
  }
  void forget_all() { loans_.clear(); }
  bool has_loans() const { return !loans_.empty(); }

  /// Pushes what the reader asks for, if that is part of a loan. If not, false, and errno says why.
  bool help(GrantSlot& slot, pid_t reader) const;

 private:
  struct Lent {
    Writable bytes;
    uint32_t position;
  };

  Ring<Lent> loans_;
};

/// The reader's side: fetches lent bursts, straight into their region if the engine is sure to take them.
class Borrower {
 public:
  /// Sees each burst of a WRITE before the engine does. Gives where it belongs, if it is in order and
  /// allowed.
  std::byte* follow(const wire::Packet& burst, Receiver& receiver);
  void forget() { left_ = 0; }

  /// Copies from `source` in the process `lender`. False if the loan has ended or either end is not mapped.
  static bool fetch(uint64_t source, std::span<std::byte> target, LoanSlots& slots, pid_t lender);

 private:
  wire::Qpn queue_pair_{};
  wire::Psn next_psn_;
  std::byte* next_ = nullptr;
  uint32_t left_ = 0;
};

}  // namespace verbena::nic::link::shm
