#pragma once

#include <poll.h>

#include <array>
#include <map>
#include <memory>
#include <tuple>
#include <vector>

#include "nic/link/addresses.hpp"
#include "nic/link/config.hpp"
#include "nic/link/counters.hpp"
#include "nic/link/directory.hpp"
#include "nic/link/outages.hpp"
#include "nic/link/outlet.hpp"
#include "nic/link/receiver.hpp"
#include "nic/link/udp/admission.hpp"

namespace verbena::nic::link {

class Capture;
class Detour;
class FaultStage;
class Gate;
class Liveness;
class UdpLink;
namespace shm {
class ShmLink;
}

/// A process's place on the network: it picks the link for each peer, and counts, spoils and captures
/// packets.
///
///   outlet(transmit queue) -> count -> faults -> capture -> a peer's ring, or the UDP socket
///
/// One caller at a time. To sleep: set_sleeping(true), receive() once more, wait on descriptors() until
/// next_deadline(), then serve(). A doorbell can be missed in the moment of falling asleep, so the first wait
/// must end within kSettleTime.
class Port final : Receiver {
 public:
  static constexpr Duration kSettleTime = std::chrono::milliseconds(1);
  using Descriptors = std::array<pollfd, 3>;

  static Result<std::unique_ptr<Port>> open(const Config& config, Receiver& owner);
  ~Port();
  /// In a forked child, just before destruction.
  void abandon();

  /// The top byte of each queue-pair number of this process.
  uint8_t slot() const { return slot_; }
  const Addresses& addresses() const { return addresses_; }
  Directory& directory() { return *directory_; }
  const Counters& counters() const { return counters_; }
  Liveness& liveness() { return *liveness_; }
  /// The packets that a full socket here, or the full ring to that slot, has dropped.
  uint32_t overruns(uint8_t slot) const;
  Result<> join(const wire::Address& group);
  void leave(const wire::Address& group);
  /// While it is down, every packet in or out is lost.
  void set_up(bool up) { outages_.set_up(up); }
  const Outages& outages() const { return outages_; }
  const Faults& faults() const { return faults_in_force_; }
  /// Whether the command is for this port. If so it is carried out, except that set_up() is left to the
  /// owner.
  bool obey(const FaultCommand& command);

  /// Transmit queues are numbered from 0 as they are first asked for, and last as long as the port.
  engine::TxQueueId tx_queue_to(const wire::Address& destination, wire::Qpn queue_pair, Time now);
  /// The same for a queue pair of this process. Connected over shared memory, it takes nothing from UDP.
  engine::TxQueueId tx_queue_for(wire::Qpn local, const wire::Address& destination, wire::Qpn remote,
                                 Time now);
  const engine::TxQueueConfig& tx_queue_config(engine::TxQueueId tx_queue) const {
    return tx_queue_at(tx_queue).config;
  }
  std::vector<engine::TxQueueId> tx_queues_to(uint8_t slot) const;
  bool uses_udp(engine::TxQueueId tx_queue) const { return tx_queue_at(tx_queue).outlet == udp_outlet_; }
  Outlet& outlet(engine::TxQueueId tx_queue) { return *tx_queue_at(tx_queue).outlet; }
  /// Sends one packet at once, outside any transmit queue: a management datagram, or one to a group. It is
  /// lost if there is no room. False if its payload cannot be read.
  bool send(const wire::Packet& packet, Time now);

  /// Hands the owner a bounded batch from the rings. True if there was anything. No system call.
  bool receive_shared();
  /// The same for the UDP socket.
  bool receive_udp(Time now);
  bool receive(Time now) { return static_cast<int>(receive_shared()) + receive_udp(now) != 0; }
  /// Hands over all that has come so far, on both links.
  void receive_all(Time now);
  /// Watches the rings for a fraction of a microsecond, or until one has a packet.
  void await_shared() const;
  /// When UDP last carried a packet, either way. Until it has, a poller can leave the socket alone.
  Time udp_used_at() const { return udp_used_at_; }

  /// The first is readable when serve() has work, the others when receive_udp() has. Any may be -1.
  Descriptors descriptors() const;
  /// Takes new peers, doorbells and hang-ups.
  void serve(Time now);
  void set_sleeping(bool sleeping);
  /// Sends what the faults have held long enough, and answers peers that ask whether this process runs. It
  /// may hand the owner packets. Call it after each serve().
  void handle_timers(Time now);
  Time next_deadline() const;
  /// Whether the faults still hold packets.
  bool holds_packets() const;
  void flush_capture();

 private:
  class Spreader;
  /// Takes what came over UDP, which may be for another process at this address.
  class Sorter final : public Receiver {
   public:
    explicit Sorter(Port& port) : port_(port) {}
    void handle_batch(wire::Batch batch) override;

   private:
    void sort(const wire::Packet& packet);

    Port& port_;
  };
  struct TxQueue {
    Outlet* outlet = nullptr;
    engine::TxQueueConfig config;
  };
  struct Peer {
    std::optional<engine::TxQueueId> udp_tx_queue;
    engine::TxQueueId tx_queue{};
    Time good_until;
  };

  Port(const Config& config, Addresses addresses, Receiver& owner);
  Result<> open_links();
  void handle_batch(wire::Batch batch) override;
  void take_from_udp(const wire::Packet& packet);
  void hand_on(const wire::Packet& packet, uint8_t slot);
  void use_faults(bool used);
  void give_detours_windows();

  const TxQueue& tx_queue_at(engine::TxQueueId tx_queue) const {
    return tx_queues_[static_cast<size_t>(tx_queue)];
  }
  engine::TxQueueId add_tx_queue(Outlet& outlet, const engine::TxQueueConfig& config);
  /// Puts the stages in front of a link's outlet.
  Outlet& stage(Outlet& link);
  engine::TxQueueId shared_tx_queue(uint8_t slot);
  bool is_shared(const std::optional<wire::Address>& home, uint8_t slot) const;
  engine::TxQueueId choose_tx_queue(const wire::Address& destination, uint8_t slot, Peer& peer, Time now);

  Receiver& owner_;
  std::unique_ptr<shm::ShmLink> shm_;
  std::unique_ptr<Liveness> liveness_;
  std::unique_ptr<UdpLink> udp_;
  std::unique_ptr<FaultStage> faults_;
  std::unique_ptr<Capture> capture_;
  std::vector<TxQueue> tx_queues_;
  Counters counters_;
  Outages outages_;
  Faults faults_in_force_;
  uint8_t slot_ = 0;
  Time now_;
  Time udp_used_at_;
  /// Set while serve() rests, because it had no descriptor for a new peer.
  Time serve_again_at_ = kNever;

  Config config_;
  Addresses addresses_;
  std::optional<Directory> directory_;
  std::optional<udp::Admission> admission_;
  std::tuple<wire::Qpn, engine::TxQueueId, wire::Address> last_route_;
  std::unique_ptr<Detour> detour_;
  std::vector<std::unique_ptr<Gate>> gates_;
  std::string why_no_udp_;
  std::vector<std::unique_ptr<Outlet>> stages_;
  Outlet* udp_outlet_ = nullptr;
  std::map<uint8_t, engine::TxQueueId> shared_tx_queues_;
  std::map<std::pair<wire::Address, uint8_t>, Peer> peers_;
  std::map<wire::Address, uint32_t> joins_;
};

}  // namespace verbena::nic::link
