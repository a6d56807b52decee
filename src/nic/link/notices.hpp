#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "core/base/result.hpp"
#include "core/wire/address.hpp"
#include "os/descriptor.hpp"

namespace verbena::nic::link {

/// Notices that this user's processes in this network namespace can read, with no daemon and no file.
///
/// A notice is a read lock on one byte of the namespace's own inode: the topic is the top of its offset, and
/// the value the rest. The kernel takes it down when its process ends, however that happens.
class Notices {
 public:
  enum class Topic : uint64_t {};
  static constexpr uint32_t kMaxValue = (1 << 24) - 2;

  static Result<Notices> open();
  Topic topic(std::string_view name, const wire::Address& address = {}, uint64_t number = 0) const;

  Result<> post(Topic topic, uint32_t value);
  void withdraw(Topic topic, uint32_t value);
  /// The value of some notice on the topic, this process's included.
  std::optional<uint32_t> find(Topic topic) const;
  /// The same, but only another process's.
  std::optional<uint32_t> find_foreign(Topic topic) const;
  /// All values on the topic, in rising order. One process must not post two that are consecutive.
  std::vector<uint32_t> list(Topic topic) const;

 private:
  // A lock does not show to the descriptor that holds it.
  os::Descriptor writer_;
  os::Descriptor reader_;
  uid_t user_ = 0;  ///< The one that opened it, whichever the process becomes.
};

}  // namespace verbena::nic::link
