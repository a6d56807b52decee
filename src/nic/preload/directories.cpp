// The libc calls that list a virtual directory. The program gets a real stream, of /dev, so that the calls
// which are not interposed stay harmless; readdir() gives the virtual names in place of its own.
#include <dirent.h>
#include <sys/stat.h>

#include <array>
#include <atomic>
#include <cerrno>

#include "nic/preload/next.hpp"
#include "nic/preload/virtual_files.hpp"

namespace verbena::nic::verbs {
namespace {

struct Listing {
  std::vector<std::string> names;
  size_t next = 0;
  dirent entry{};
};

struct ListingSlot {
  std::atomic<DIR*> stream = nullptr;
  Listing* listing = nullptr;
};

constinit std::array<ListingSlot, 16> listing_slots{};

ListingSlot* slot_of(DIR* stream) {
  for (ListingSlot& slot : listing_slots) {
    if (stream != nullptr && slot.stream == stream) return &slot;
  }
  return nullptr;
}

}  // namespace

VERBENA_INTERPOSE(int, closedir, (DIR * stream)) {
  if (ListingSlot* slot = slot_of(stream)) {
    delete slot->listing;
    slot->stream = nullptr;
  }
  return next_closedir(stream);
}

VERBENA_INTERPOSE(DIR*, opendir, (const char* path)) {
  auto directory = find_virtual_file(path);
  if (!directory || !S_ISDIR(directory->mode)) return next_opendir(path);
  DIR* stream = next_opendir("/dev");
  if (stream == nullptr) return nullptr;
  for (ListingSlot& slot : listing_slots) {
    DIR* vacant = nullptr;
    if (!slot.stream.compare_exchange_strong(vacant, stream)) continue;
    slot.listing = new Listing{std::move(directory->names)};
    return stream;
  }
  next_closedir(stream);
  errno = EMFILE;
  return nullptr;
}

VERBENA_INTERPOSE(dirent*, readdir, (DIR * stream)) {
  const ListingSlot* slot = slot_of(stream);
  if (slot == nullptr) return next_readdir(stream);
  Listing& listing = *slot->listing;
  if (listing.next == listing.names.size()) return nullptr;
  listing.entry = {.d_ino = listing.next + 1, .d_reclen = sizeof(dirent), .d_type = DT_UNKNOWN};
  listing.names[listing.next++].copy(listing.entry.d_name, sizeof listing.entry.d_name - 1);
  return &listing.entry;
}
VERBENA_INTERPOSE_TWIN(readdir, readdir64);

}  // namespace verbena::nic::verbs
