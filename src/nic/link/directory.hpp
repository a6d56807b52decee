#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/wire/packet.hpp"
#include "nic/link/addresses.hpp"
#include "nic/link/notices.hpp"

namespace verbena::nic::link {

constexpr uint8_t slot_of(wire::Qpn queue_pair) { return raw(queue_pair) >> 16; }

/// Which of this user's processes is where, and who has claimed which service or joined which group.
///
/// A process's home is its GID 0. Those without --address share the home 127.0.0.1, and also answer at the
/// host's other addresses, unless one of those is a home itself.
class Directory {
 public:
  struct Resident {
    uint32_t incarnation = 0;
    bool uses_shared_memory = false;
  };

  Directory(Notices notices, const Addresses& addresses, uint8_t slot)
      : notices_(std::move(notices)), addresses_(addresses), slot_(slot) {}

  Notices& notices() { return notices_; }
  Result<> announce(bool uses_shared_memory);
  Result<> announce_udp();
  bool has_udp(uint8_t slot) const;
  /// This process sends to that one over UDP, for want of a ring.
  Result<> announce_detour(uint8_t to);
  bool has_detour_from(uint8_t slot) const;

  const wire::Address& own_home() const { return addresses_.gids().front().address; }
  /// Nothing if no process of this user answers at the address.
  std::optional<wire::Address> home_of(const wire::Address& address) const;
  std::optional<Resident> find(const wire::Address& home, uint8_t slot) const;
  /// The slots that a packet which came to this home is for.
  std::vector<uint32_t> recipients(const wire::Address& home, const wire::Packet& packet) const;

  Result<> claim_service(uint64_t service_id);
  void release_service(uint64_t service_id);

  Result<> join(const wire::Address& group);
  void leave(const wire::Address& group);
  std::vector<uint32_t> members(const wire::Address& group) const;

 private:
  Notices notices_;
  const Addresses& addresses_;
  uint8_t slot_;
};

}  // namespace verbena::nic::link
