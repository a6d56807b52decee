#pragma once

#include <array>
#include <optional>

#include "core/base/result.hpp"
#include "os/address_range.hpp"
#include "os/descriptor.hpp"

namespace verbena::os {

struct MappedArea {
  AddressRange range;
  bool readable = false;
  bool writable = false;
  bool shared = false;
  uint64_t offset = 0;  ///< In its file.
  uint64_t inode = 0;
};

/// This process's mappings within a range, lowest first. It allocates nothing, so an allocator may be the
/// caller.
class MemoryMap {
 public:
  explicit MemoryMap(AddressRange wanted);

  /// False without /proc, or without a descriptor to spare.
  bool is_open() const { return static_cast<bool>(file_); }
  /// Cut to the range.
  std::optional<MappedArea> next();

 private:
  /// Negative at the end.
  int next_character();

  AddressRange wanted_;
  Descriptor file_;
  std::array<char, 2048> block_;
  long filled_ = 0;
  long taken_ = 0;
};

/// Faults whole pages in. False unless all are mapped and allow that; true where the kernel cannot tell.
bool populate(AddressRange pages, bool for_writing);

/// Fails with EFAULT where Linux could not pin the pages. Of a large range it touches one page a mapping.
Result<> check_pinnable(AddressRange pages, bool for_writing);

}  // namespace verbena::os
