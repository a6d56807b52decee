#include "nic/verbs/memory/registered_pages.hpp"

#include <cerrno>

#include "nic/runtime/runtime.hpp"
#include "nic/verbs/memory/page_index.hpp"
#include "os/saved_errno.hpp"

namespace verbena::nic::verbs {
namespace {

constexpr uint64_t kPagesInWord = 64;

constinit std::atomic<uint64_t> registrations_made = 0;

/// Calls `visit(word, mask)` for the bits of those of a region's `pages` that `range` touches.
template <typename Visit>
void for_each_word(AddressRange pages, AddressRange range, Visit visit) {
  if (!range.overlaps(pages)) return;
  range = range.pages().within(pages);
  const uint64_t end = (range.end - pages.begin) / os::page_bytes();
  for (uint64_t page = (range.begin - pages.begin) / os::page_bytes(); page < end;) {
    const uint64_t count = std::min(end - page, kPagesInWord - page % kPagesInWord);
    visit(page / kPagesInWord, UINT64_MAX >> (kPagesInWord - count) << page % kPagesInWord);
    page += count;
  }
}

auto make_page_bits(AddressRange pages) {
  return std::make_unique<std::atomic<uint64_t>[]>(pages.size() / os::page_bytes() / kPagesInWord + 1);
}

}  // namespace

RegisteredPages::RegisteredPages(AddressRange bytes, bool traces_losses)
    : pages_(bytes.pages()),
      lost_(make_page_bits(pages_)),
      unmapped_(make_page_bits(pages_)),
      lost_at_(traces_losses ? std::make_unique<os::StackTrace>() : nullptr),
      registration_(registrations_made + 1) {
  PageIndex::get().add(pages_, this);
  // Only now, or an Unmapping could meet it at its end without having met it at its start.
  ++registrations_made;
}

RegisteredPages::~RegisteredPages() {
  if (PageIndex* index = PageIndex::current()) index->remove(pages_, this);
}

bool RegisteredPages::any_page(const PageBits& bits, AddressRange bytes, bool set) const {
  bool found = false;
  for_each_word(pages_, bytes,
                [&](uint64_t word, uint64_t mask) { found |= (bits[word] & mask) != (set ? 0 : mask); });
  return found;
}

bool RegisteredPages::has_all(uintptr_t location, uint64_t length, bool own_read) const {
  // In this order, since pages are marked as lost before their doubt is dropped.
  const AddressRange bytes = AddressRange::of(location, length);
  return !bytes.overlaps({doubted_begin_, doubted_end_}) &&
         !any_page(own_read ? unmapped_ : lost_, bytes, true);
}

void RegisteredPages::lose(AddressRange range, Loss loss) {
  if (!keeps_some(range)) return;
  if (lost_at_ != nullptr) *lost_at_ = os::StackTrace::capture();
  for_each_word(pages_, range, [&](uint64_t word, uint64_t mask) {
    lost_[word] |= mask;
    if (loss == Loss::kUnmapped) unmapped_[word] |= mask;
  });
  any_lost_ = true;
}

void RegisteredPages::add_doubt(AddressRange range) {
  ++doubts_;
  const AddressRange all = range.hull({doubted_begin_, doubted_end_});
  doubted_begin_ = all.begin;
  doubted_end_ = all.end;
  intact = false;
}

void RegisteredPages::drop_doubt() {
  if (--doubts_ != 0) return;
  doubted_end_ = 0;
  doubted_begin_ = UINTPTR_MAX;
  intact = !any_lost_;
}

uint64_t registration_count() { return registrations_made; }

bool is_registered(AddressRange range) {
  bool found = false;
  if (PageIndex* index = PageIndex::current()) {
    index->for_each_overlap(
        range, [&](const RegisteredPages& region) { found = found || region.keeps_some(range); });
  }
  return found;
}

template <typename Visit>
void Unmapping::for_each_region(AddressRange range, Visit visit) const {
  PageIndex* index = PageIndex::current();
  if (index == nullptr) return;
  const os::SavedErrno saved;
  index->for_each_overlap(range, [&](RegisteredPages& region) {
    if (region.registration_ <= registrations_) visit(region);
  });
}

Unmapping::Unmapping(AddressRange doubted, uint64_t registrations)
    : doubted_(doubted), registrations_(registrations) {
  bool may_be_in_use = false;
  for_each_region(doubted_, [&](RegisteredPages& region) {
    region.add_doubt(doubted_);
    touches_regions_ = true;
    may_be_in_use = may_be_in_use || region.keeps_some(doubted_);
  });
  // An access that has passed its check ends before the lock is free.
  if (may_be_in_use) runtime::Runtime::between_steps([] {});
}

Unmapping::~Unmapping() {
  if (touches_regions_) for_each_region(doubted_, [](RegisteredPages& region) { region.drop_doubt(); });
}

void Unmapping::confirm(AddressRange lost, Loss loss) const {
  lost = lost.within(doubted_);
  if (touches_regions_) for_each_region(lost, [&](RegisteredPages& region) { region.lose(lost, loss); });
}

}  // namespace verbena::nic::verbs
