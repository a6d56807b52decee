#include "nic/verbs/memory/page_index.hpp"

#include <pthread.h>

namespace verbena::nic::verbs {

PageIndex& PageIndex::get() {
  // The parent's regions serve nobody in a child, and a thread that fork left behind may hold the lock.
  [[maybe_unused]] static const int forgets_at_fork = pthread_atfork(nullptr, nullptr, [] {
    [[gnu::used, maybe_unused]] static PageIndex* volatile not_a_leak;
    not_a_leak = current_.exchange(nullptr);
  });
  if (current() == nullptr) current_ = new PageIndex;
  return *current();
}

void PageIndex::add(os::AddressRange pages, RegisteredPages* region) {
  std::set<Entry> allocated = {entry_of(pages, region)};
  const Inside inside(lock_);
  entries_.merge(allocated);
  for_each_counter(pages, [&](size_t index) { ++counters_[index]; });
}

void PageIndex::remove(os::AddressRange pages, RegisteredPages* region) {
  std::set<Entry>::node_type freed_later;
  const Inside inside(lock_);
  freed_later = entries_.extract(entry_of(pages, region));
  if (freed_later) for_each_counter(pages, [&](size_t index) { --counters_[index]; });
}

}  // namespace verbena::nic::verbs
