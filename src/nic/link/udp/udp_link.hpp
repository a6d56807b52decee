#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "nic/link/addresses.hpp"
#include "nic/link/config.hpp"
#include "nic/link/counters.hpp"
#include "nic/link/notices.hpp"
#include "nic/link/outlet.hpp"
#include "nic/link/receiver.hpp"
#include "nic/link/udp/batch.hpp"
#include "nic/link/udp/intake.hpp"
#include "nic/link/udp/steering.hpp"

namespace verbena::nic::link {

/// RoCEv2 from ordinary UDP sockets: one outlet for all peers, and the packets that arrive at port 4791.
///
/// Processes of one user share an address's port. A packet for another of them is rare, and goes to the
/// receiver like any other, to be handed on.
class UdpLink final : public Outlet {
 public:
  /// EADDRINUSE if another user has the port. `notices` and `counters` must outlive the link.
  static Result<std::unique_ptr<UdpLink>> open(const Config& config, const Addresses& addresses, uint8_t slot,
                                               Notices& notices, Counters& counters);

  /// A window that a peer's socket can hold, if it is like ours.
  engine::TxQueueConfig tx_queue_config(const wire::Address& destination) const;

  void begin(Time now) override;
  bool send(const wire::Packet& packet) override;
  void flush() override;

  /// One is readable when there is input: the socket of GID 0, or an epoll set of the others. Being in such a
  /// set slows each datagram in and out.
  std::array<int, 2> descriptors() const { return {endpoints_.front()->socket.get(), poller_.get()}; }
  /// Delivers a bounded batch. False if nothing had arrived. The receiver may send, but not join or leave.
  bool receive(Receiver& receiver);
  /// The next receive() looks at each socket, also those that are seldom used.
  void look_everywhere() { receives_since_others_ = 0; }
  /// The datagrams that the kernel has dropped at these sockets.
  uint32_t overruns() const;

  /// A group is joined once, and left once.
  Result<> join(const wire::Address& group);
  void leave(const wire::Address& group);

  /// In a forked child, before destruction: leaves all that it shares with the parent alone.
  void abandon();

 private:
  struct Endpoint {
    wire::Address gid;
    Gid bound;  ///< The GID, or the IP group that carries it.
    os::Descriptor socket;
    std::optional<udp::Steering> steering;  ///< A group has none.
  };

  UdpLink(const Config& config, uint8_t slot, Counters& counters, bool segmentation);

  Result<> add_endpoint(const wire::Address& gid, const Gid& bound, Result<os::Descriptor> socket);
  const Endpoint& endpoint_for(const wire::Path& path) const;
  bool add_to_batch(const wire::Packet& packet);
  void add_trailing_ack();
  void learn_place(Endpoint& endpoint);
  void review_steering(Time now);
  bool drain(Endpoint& endpoint, Receiver& receiver, uint32_t most_datagrams);
  bool drain_others(Receiver& receiver);

  Config config_;
  uint8_t slot_;
  Counters& counters_;
  uint32_t socket_bytes_ = 0;
  os::Descriptor poller_;
  std::vector<std::unique_ptr<Endpoint>> endpoints_;  ///< GID 0 comes first.
  uint64_t receives_since_others_ = 0;
  bool streaming_ = false;  ///< The last receive() found something.
  /// An ACK is shorter than a request, so at the end of their run it crosses the kernel for nothing. The two
  /// belong to opposite directions, so their order means nothing.
  std::optional<wire::Packet> trailing_ack_;
  udp::Intake intake_;
  udp::Batch batch_;
};

}  // namespace verbena::nic::link
