#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "core/engine/memory.hpp"
#include "os/address_range.hpp"
#include "os/stack_trace.hpp"

// Hardware pins a region's pages, so its key never reaches memory that is mapped there later. A process
// cannot pin. It hears of each call that takes pages away (see nic/preload), and the key then stops serving
// those pages.
namespace verbena::nic::verbs {

using os::AddressRange;

/// A page that is emptied stays mapped, so what the program puts there and posts is still what it means to
/// send.
enum class Loss : uint8_t { kUnmapped, kEmptied };

/// Which of a region's pages are still those that were registered.
class RegisteredPages : public engine::Backing {
 public:
  /// With the runtime's lock held.
  RegisteredPages(AddressRange bytes, bool traces_losses);
  RegisteredPages(const RegisteredPages&) = delete;
  RegisteredPages& operator=(const RegisteredPages&) = delete;
  virtual ~RegisteredPages();

  AddressRange pages() const { return pages_; }
  bool has_lost(AddressRange bytes) const { return any_page(lost_, bytes, true); }
  bool keeps_some(AddressRange bytes) const { return any_page(unmapped_, bytes, false); }
  /// The call that last took some. Null unless it `traces_losses`.
  const os::StackTrace* lost_at() const { return lost_at_.get(); }

 private:
  friend class Unmapping;

  using PageBits = std::unique_ptr<std::atomic<uint64_t>[]>;

  bool has_all(uintptr_t location, uint64_t length, bool own_read) const override;
  bool any_page(const PageBits& bits, AddressRange bytes, bool set) const;
  /// With the index locked.
  void lose(AddressRange range, Loss loss);
  void add_doubt(AddressRange range);
  void drop_doubt();

  const AddressRange pages_;
  const PageBits lost_;  ///< In either way.
  const PageBits unmapped_;
  const std::unique_ptr<os::StackTrace> lost_at_;
  const uint64_t registration_;
  bool any_lost_ = false;
  /// How many calls are under way that may take pages, and what they cover together.
  uint32_t doubts_ = 0;
  std::atomic<uintptr_t> doubted_begin_ = UINTPTR_MAX;
  std::atomic<uintptr_t> doubted_end_ = 0;
};

/// How many regions have ever been made.
uint64_t registration_count();
/// Whether some region still has a page in the range.
bool is_registered(AddressRange range);

/// Spans a call that may take pages away. No access to them is under way once this is made, and none starts
/// until it ends. It holds no lock meanwhile, since the call may be a registration cache's hook.
///
/// It allocates nothing and leaves errno alone.
class Unmapping {
 public:
  /// It concerns only the first so many `registrations`: later ones may be of what has come to lie there
  /// since.
  explicit Unmapping(AddressRange doubted, uint64_t registrations = registration_count());
  Unmapping(const Unmapping&) = delete;
  Unmapping& operator=(const Unmapping&) = delete;
  ~Unmapping();

  /// The call did take these pages.
  void confirm(AddressRange lost, Loss loss = Loss::kUnmapped) const;
  void confirm() const { confirm(doubted_); }

 private:
  template <typename Visit>
  void for_each_region(AddressRange range, Visit visit) const;

  const AddressRange doubted_;
  const uint64_t registrations_;
  bool touches_regions_ = false;
};

}  // namespace verbena::nic::verbs
