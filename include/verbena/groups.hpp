#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>
#include <verbena/common.hpp>

// One-sided multicast through `verbena switch`, on any RoCEv2 device: one WRITE lands in every member.
// One thread at a time may use an object. Failures throw verbena::Exception. After any but
// std::errc::invalid_argument the object has left its group, and every later call throws the same.
namespace verbena {

namespace lib {
class GroupSenderCore;
class GroupReceiverCore;
}  // namespace lib

struct GroupOptions {
  std::string switch_host;
  uint16_t port = 4791;  ///< The switch's TCP port.
  std::string group;
  std::string name;    ///< What others call this program. Empty: the host's name and the process id.
  std::string secret;  ///< If not empty, the switch must know it too.
  std::string device;  ///< Empty: whichever has an address that reaches the switch.
  /// How long the switch may refuse connections, or stay silent while a call waits.
  Timeout switch_timeout = std::chrono::seconds(5);
};

struct GroupMember {
  uint32_t id = 0;
  std::string name;   ///< With its address.
  uint64_t size = 0;  ///< Of the region that it offered.
};

struct GroupDeparture {
  GroupMember member;
  bool failed = false;  ///< Otherwise it left by its own will.
  std::string reason;
  uint64_t mark = 0;  ///< Its last GroupReceiver::mark().
};

/// The one writer of a group.
class VERBENA_API GroupSender {
 public:
  /// Joins, and registers `memory`, which must outlive this object.
  GroupSender(const GroupOptions& options, std::span<const std::byte> memory);
  GroupSender(GroupSender&&) noexcept;
  GroupSender& operator=(GroupSender&&) noexcept;
  /// Without close(), the members are told that the sender failed.
  ~GroupSender();

  /// Waits until the group can have `count` members, then completes all WRITEs and admits everybody who
  /// waits. They get what is written from then on. False if the time ran out.
  bool admit(size_t count, Timeout timeout = kForever);
  const std::vector<GroupMember>& members() const;
  /// How many had asked to be admitted when a call last looked.
  size_t waiting() const;
  /// `handler` runs inside the calls that wait, and may not call this object. True goes on without the
  /// member, and false fails the group. Without a handler, the group fails exactly if the member did.
  void on_departure(std::function<bool(const GroupDeparture&)> handler);

  /// Starts a WRITE of part of the registered memory to `offset` in each member's region. With `immediate`,
  /// each also gets a GroupArrival. Waits while more is under way than the members' buffers hold. Gives a
  /// number for wait().
  uint64_t write(std::span<const std::byte> source, uint64_t offset, std::optional<uint32_t> immediate = {});
  /// True once every member has that WRITE and all before it.
  bool wait(uint64_t write, Timeout timeout = kForever);
  /// True once every member has marked at least this.
  bool wait_for_mark(uint64_t mark, Timeout timeout = kForever);

  /// Completes all WRITEs and ends the group.
  void close();
  /// Ends the group at once. The members' calls throw with this reason.
  void abort(const std::string& reason);

 private:
  std::unique_ptr<lib::GroupSenderCore> core_;
};

/// A WRITE with immediate data is in place, and so is every WRITE before it.
struct GroupArrival {
  uint32_t immediate = 0;
};

/// A member of a group. Plain WRITEs arrive without any call.
class VERBENA_API GroupReceiver {
 public:
  /// Offers `region`, which must outlive this object, and waits for a sender to admit it.
  GroupReceiver(const GroupOptions& options, std::span<std::byte> region, Timeout timeout = kForever);
  GroupReceiver(GroupReceiver&&) noexcept;
  GroupReceiver& operator=(GroupReceiver&&) noexcept;
  /// Without leave(), the sender is told that this member failed.
  ~GroupReceiver();

  /// Nothing if the time ran out, or if the group has ended().
  std::optional<GroupArrival> receive(Timeout timeout = kForever);
  /// The sender has closed the group, and all that it wrote is in place; or this member has left.
  bool ended() const;
  /// Tells the sender how far this member has got, such as which buffers it has emptied. Marks only rise.
  void mark(uint64_t mark);

  void leave();
  /// Leaves as a failure, which the sender hears of with this reason.
  void abort(const std::string& reason);

 private:
  std::unique_ptr<lib::GroupReceiverCore> core_;
};

}  // namespace verbena
