#include "os/memory_map.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cinttypes>
#include <cstdio>

namespace verbena::os {
namespace {

/// Up to here, touching every page is quicker than reading the list of mappings.
constexpr uint64_t kMostBytesToPopulate = 1 << 20;

/// Linux has it from 5.14.
bool kernel_populates() { return madvise(nullptr, 0, MADV_POPULATE_READ) == 0; }

}  // namespace

MemoryMap::MemoryMap(AddressRange wanted)
    : wanted_(wanted),
      file_(static_cast<int>(syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC))) {
}

int MemoryMap::next_character() {
  if (taken_ >= filled_) {
    filled_ = syscall(SYS_read, file_.get(), block_.data(), block_.size());
    taken_ = 0;
  }
  return filled_ > 0 ? static_cast<unsigned char>(block_[taken_++]) : -1;
}

std::optional<MappedArea> MemoryMap::next() {
  MappedArea area;
  do {
    std::array<char, 96> line{};  // Enough for all but the path.
    size_t length = 0;
    for (int character = 0; (character = next_character()) >= 0 && character != '\n';) {
      if (length + 1 < line.size()) line[length++] = static_cast<char>(character);
    }
    std::array<char, 5> rights{};
    // NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers
    if (std::sscanf(line.data(), "%" SCNxPTR "-%" SCNxPTR " %4s %" SCNx64 " %*s %" SCNu64, &area.range.begin,
                    &area.range.end, rights.data(), &area.offset, &area.inode) != 5 ||
        area.range.begin >= wanted_.end) {
      return std::nullopt;
    }
    area.readable = rights[0] == 'r';
    area.writable = rights[1] == 'w';
    area.shared = rights[3] == 's';
  } while (!area.range.overlaps(wanted_));
  area.range = area.range.within(wanted_);
  return area;
}

bool populate(AddressRange pages, bool for_writing) {
  return madvise(pages.start(), pages.size(), for_writing ? MADV_POPULATE_WRITE : MADV_POPULATE_READ) == 0 ||
         !kernel_populates();
}

Result<> check_pinnable(AddressRange pages, bool for_writing) {
  static const bool populates = kernel_populates();
  if (populates && pages.size() <= kMostBytesToPopulate && populate(pages, for_writing)) return {};
  const char* needed = for_writing ? "writable" : "readable";
  MemoryMap map(pages);
  if (!map.is_open()) {
    if (populate(pages, for_writing)) return {};
    return refuse(EFAULT, "not all of the {} bytes at {:#x} are {}", pages.size(), pages.begin, needed);
  }
  for (uintptr_t next = pages.begin; next < pages.end;) {
    const auto area = map.next();
    if (!area || area->range.begin > next) return refuse(EFAULT, "the memory at {:#x} is not mapped", next);
    if (!(for_writing ? area->writable : area->readable)) {
      return refuse(EFAULT, "the memory at {:#x} is not {}", next, needed);
    }
    next = area->range.end;
    if (!populate({next - page_bytes(), next}, for_writing)) {
      return refuse(EFAULT,
                    "the memory at {:#x} has no page: it lies past the end of its file, or is a device's",
                    next - page_bytes());
    }
  }
  return {};
}

}  // namespace verbena::os
