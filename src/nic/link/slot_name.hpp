#pragma once

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace verbena::nic::link {

inline constexpr int kRendezvousVersion = 1;

/// An abstract name: a slot's, or with a suffix, that of a call from the slot.
class SlotName {
 public:
  SlotName() = default;
  explicit SlotName(uint8_t slot, std::string_view suffix = "") {
    const std::string text = fmt::format("{}{}{}", prefix(), slot, suffix);
    size_ = offsetof(sockaddr_un, sun_path) + 1 + text.copy(&name_.sun_path[1], text.size());
  }
  sockaddr* address() { return reinterpret_cast<sockaddr*>(&name_); }
  socklen_t& size() { return size_; }

  /// 0 if it is no name of ours.
  uint8_t slot() const {
    std::string_view text(&name_.sun_path[1], sizeof name_.sun_path - 1);
    if (!text.starts_with(prefix())) return 0;
    text.remove_prefix(prefix().size());
    uint8_t slot = 0;
    std::from_chars(text.begin(), text.end(), slot);
    return slot;
  }

 private:
  static std::string prefix() { return fmt::format("verbena/{}/", kRendezvousVersion); }

  sockaddr_un name_{.sun_family = AF_UNIX};
  socklen_t size_ = sizeof name_;
};

}  // namespace verbena::nic::link
