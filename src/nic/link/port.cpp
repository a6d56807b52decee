#include "nic/link/port.hpp"

#include <algorithm>

#include "core/wire/hello.hpp"
#include "nic/link/faults.hpp"
#include "nic/link/liveness.hpp"
#include "nic/link/shm/shm_link.hpp"
#include "nic/link/stages.hpp"
#include "nic/link/udp/udp_link.hpp"
#include "os/guarded.hpp"

namespace verbena::nic::link {
namespace {

using engine::TxQueueId;

constexpr TxQueueId kSpreadTxQueue{0};
/// For peers beyond kMaxPeers, and for those that no link reaches.
constexpr TxQueueId kCommonTxQueue{1};
constexpr size_t kMaxPeers = 1 << 14;
/// Datagrams ask for their transmit queue one by one, and asking the directory takes system calls.
constexpr Duration kTxQueueChoiceLasts = std::chrono::milliseconds(10);
constexpr Duration kServeRest = std::chrono::milliseconds(20);
constexpr uint32_t kSpreadAtOnce = 16;

bool send_alone(Outlet& outlet, const wire::Packet& packet, Time now) {
  outlet.begin(now);
  const bool readable = outlet.send(packet);
  outlet.flush();
  return readable;
}

}  // namespace

/// The transmit queue of datagrams whose queue-pair number does not say which processes they are for.
class Port::Spreader final : public Outlet {
 public:
  explicit Spreader(Port& port) : port_(port) {}
  void begin(Time now) override {
    now_ = now;
    room_packets = kSpreadAtOnce;
  }
  bool send(const wire::Packet& packet) override {
    room_packets -= std::min(room_packets, packet.count);
    wire::Mad mad{};
    if (packet.length != mad.size()) return port_.send(packet, now_);
    // The directory reads this one, so it must not stay in the program's memory.
    wire::Packet copy = packet;
    copy.payload = mad.data();
    return os::guarded_copy(mad.data(), packet.payload, mad.size()) && port_.send(copy, now_);
  }
  void flush() override {}

 private:
  Port& port_;
  Time now_;
};

Result<std::unique_ptr<Port>> Port::open(const Config& config, Receiver& owner) {
  auto addresses = Addresses::discover(config.address);
  if (!addresses) return failure_of(addresses);
  std::unique_ptr<Port> port(new Port(config, std::move(*addresses), owner));
  if (auto opened = port->open_links(); !opened) return failure_of(opened);
  return port;
}

Port::Port(const Config& config, Addresses addresses, Receiver& owner)
    : owner_(owner), faults_in_force_(config.faults), config_(config), addresses_(std::move(addresses)) {}

Port::~Port() {
  // Each goes before what it refers to.
  gates_.clear();
  stages_.clear();
  udp_.reset();
}

Result<> Port::open_links() {
  auto notices = Notices::open();
  if (!notices) return failure_of(notices);
  auto shm = shm::ShmLink::open(counters_, owner_);
  if (!shm) return failure_of(shm);
  shm_ = std::move(*shm);
  slot_ = shm_->slot();
  auto liveness = Liveness::open(*this, owner_, shm_->poller());
  if (!liveness) return failure_of(liveness);
  liveness_ = std::move(*liveness);
  directory_.emplace(std::move(*notices), addresses_, slot_);
  if (auto announced = directory_->announce(config_.mode != Mode::kUdp); !announced) return announced;

  if (config_.mode != Mode::kShm) {
    auto udp = UdpLink::open(config_, addresses_, slot_, directory_->notices(), counters_);
    // With --address the user expects other hosts to get through.
    if (!udp && (config_.mode == Mode::kUdp || addresses_.is_chosen())) return failure_of(udp);
    udp ? void(udp_ = std::move(*udp)) : void(why_no_udp_ = udp.error().message);
  } else {
    why_no_udp_ = "--link is shm";
  }
  admission_.emplace(*directory_, shm_->user(), addresses_.is_chosen());
  if (udp_) {
    if (auto announced = directory_->announce_udp(); !announced) return announced;
    detour_ = std::make_unique<Detour>(*udp_, *directory_, udp_used_at_);
    shm_->set_detour(*detour_);
  }
  if (!config_.capture_path.empty()) {
    auto capture = Capture::open(config_.capture_path);
    if (!capture) return failure_of(capture);
    capture_ = std::move(*capture);
  }
  use_faults(config_.faults.any());

  add_tx_queue(*stages_.emplace_back(std::make_unique<Spreader>(*this)), {});
  udp_outlet_ = &stage(udp_ ? *udp_ : *stages_.emplace_back(std::make_unique<Nowhere>(counters_)));
  add_tx_queue(*udp_outlet_, udp_ ? udp_->tx_queue_config(directory_->own_home()) : engine::TxQueueConfig{});
  return {};
}

void Port::abandon() {
  if (udp_) udp_->abandon();
  if (capture_) capture_->abandon();
}

Result<> Port::join(const wire::Address& group) {
  if (!joins_.contains(group)) {
    if (auto joined = directory_->join(group); !joined) return joined;
    auto joined = udp_ ? udp_->join(group) : Result<>();
    if (!joined && (config_.mode == Mode::kUdp || addresses_.is_chosen())) {
      directory_->leave(group);
      return joined;
    }
  }
  ++joins_[group];
  return {};
}

void Port::leave(const wire::Address& group) {
  const auto joined = joins_.find(group);
  if (joined == joins_.end() || --joined->second > 0) return;
  joins_.erase(joined);
  directory_->leave(group);
  if (udp_) udp_->leave(group);
}

bool Port::obey(const FaultCommand& command) {
  if (!command.apply(addresses_.gids(), config_.faults, outages_, faults_in_force_)) return false;
  faults_ ? faults_->change(faults_in_force_) : use_faults(faults_in_force_.any());
  return true;
}

void Port::use_faults(bool used) {
  auto stage = used ? std::make_unique<FaultStage>(faults_in_force_, counters_) : nullptr;
  for (const auto& gate : gates_) gate->set_faults(stage.get());
  faults_ = std::move(stage);
}

TxQueueId Port::add_tx_queue(Outlet& outlet, const engine::TxQueueConfig& config) {
  tx_queues_.push_back({&outlet, config});
  return TxQueueId(tx_queues_.size() - 1);
}

Outlet& Port::stage(Outlet& link) {
  Outlet* front = &link;
  if (capture_) front = stages_.emplace_back(std::make_unique<Tap>(*capture_, *front)).get();
  Gate& gate = *gates_.emplace_back(
      std::make_unique<Gate>(*front, outages_, counters_, &link == udp_.get() ? &udp_used_at_ : nullptr));
  gate.set_faults(faults_.get());
  return gate;
}

TxQueueId Port::shared_tx_queue(uint8_t slot) {
  const auto [entry, is_new] = shared_tx_queues_.try_emplace(slot);
  if (is_new)
    entry->second = add_tx_queue(stage(shm_->outbound(slot)), {.batch_packets = wire::kMaxBatchPackets});
  return entry->second;
}

bool Port::is_shared(const std::optional<wire::Address>& home, uint8_t slot) const {
  if (!home || config_.mode == Mode::kUdp) return false;
  const auto resident = directory_->find(*home, slot);
  return resident && resident->uses_shared_memory;
}

TxQueueId Port::tx_queue_to(const wire::Address& destination, wire::Qpn queue_pair, Time now) {
  if (queue_pair == wire::kManagementQp || destination.is_multicast()) return kSpreadTxQueue;
  const std::pair name(destination, slot_of(queue_pair));
  auto known = peers_.find(name);
  if (known == peers_.end()) {
    if (peers_.size() == kMaxPeers) return kCommonTxQueue;
    known = peers_.emplace(name, Peer{}).first;
  }
  Peer& peer = known->second;
  if (now >= peer.good_until) {
    peer.tx_queue = choose_tx_queue(destination, name.second, peer, now);
    peer.good_until = now + kTxQueueChoiceLasts;
  }
  return peer.tx_queue;
}

TxQueueId Port::tx_queue_for(wire::Qpn local, const wire::Address& destination, wire::Qpn remote, Time now) {
  const TxQueueId tx_queue = tx_queue_to(destination, remote, now);
  // Each datagram asks again.
  const std::tuple route(local, tx_queue, destination);
  if (std::exchange(last_route_, route) == route) return tx_queue;
  const auto shared = shared_tx_queues_.find(slot_of(remote));
  const bool is_shared = shared != shared_tx_queues_.end() && shared->second == tx_queue;
  admission_->note_connection(local, destination, is_shared ? slot_of(remote) : 0);
  return tx_queue;
}

TxQueueId Port::choose_tx_queue(const wire::Address& destination, uint8_t slot, Peer& peer, Time now) {
  const auto home = directory_->home_of(destination);
  const bool may_come = !udp_ && home && !directory_->find(*home, slot);
  if (is_shared(home, slot) || may_come) {
    // Early, so that the peer has the ring when the first packet is due. A failure shows then.
    shm::Outbound& outbound = shm_->outbound(slot);
    std::ignore = outbound.connect(now);
    // A transmit queue of UDP's own reaches only the peer's home.
    if (!outbound.is_detoured() || destination != home) {
      const TxQueueId tx_queue = shared_tx_queue(slot);
      give_detours_windows();
      return tx_queue;
    }
  }
  if (!udp_) {
    if (peer.good_until == Time()) {
      owner_.explain(fmt::format("shared memory does not reach the peer at {}, and UDP is not open: {}",
                                 to_string(destination), why_no_udp_));
    }
    return kCommonTxQueue;
  }
  if (!peer.udp_tx_queue) peer.udp_tx_queue = add_tx_queue(*udp_outlet_, udp_->tx_queue_config(destination));
  return *peer.udp_tx_queue;
}

bool Port::send(const wire::Packet& packet, Time now) {
  const wire::Address& destination = packet.path.destination;
  const bool to_group = destination.is_multicast();
  const auto home = to_group ? std::nullopt : directory_->home_of(destination);
  bool needs_udp = config_.mode == Mode::kUdp || (to_group ? udp_ && addresses_.is_chosen() : !home);
  bool readable = true;
  if (config_.mode != Mode::kUdp && (to_group || home)) {
    for (const uint32_t slot :
         home ? directory_->recipients(*home, packet) : directory_->members(destination)) {
      if (to_group || is_shared(home, slot)) {
        readable &= send_alone(outlet(shared_tx_queue(slot)), packet, now);
      } else {
        needs_udp = true;
      }
    }
  }
  return readable && (!needs_udp || send_alone(*udp_outlet_, packet, now));
}

void Port::await_shared() const { shm_->await_packets(); }
bool Port::receive_shared() { return shm_->receive(*this); }

void Port::receive_all(Time now) {
  // More than a ring or a socket holds, in case a peer goes on sending.
  constexpr int kMostBatches = 4096;
  serve(now);
  for (int batch = 0; batch < kMostBatches; ++batch) {
    if (udp_) udp_->look_everywhere();
    if (!receive(now)) return;
  }
}

uint32_t Port::overruns(uint8_t slot) const { return shm_->overruns(slot) + (udp_ ? udp_->overruns() : 0); }

std::vector<TxQueueId> Port::tx_queues_to(uint8_t slot) const {
  std::vector<TxQueueId> tx_queues;
  if (const auto shared = shared_tx_queues_.find(slot); shared != shared_tx_queues_.end())
    tx_queues.push_back(shared->second);
  for (const auto& [name, peer] : peers_) {
    if (name.second == slot && peer.udp_tx_queue) tx_queues.push_back(*peer.udp_tx_queue);
  }
  return tx_queues;
}

bool Port::receive_udp(Time now) {
  now_ = now;
  Sorter sorter(*this);
  if (!udp_ || !udp_->receive(sorter)) return false;
  udp_used_at_ = now;
  return true;
}

void Port::handle_batch(wire::Batch batch) {
  const wire::Path& path = batch.front().path;
  if (path.hop_limit == kHandedOn) [[unlikely]] {
    for (wire::Packet original : batch) {
      original.path.hop_limit = wire::Path().hop_limit;
      take_from_udp(original);
    }
  } else if (outages_.blocks(path.source)) [[unlikely]] {
    counters_.packets_undeliverable += packets_in(batch);
  } else {
    counters_.packets_received += packets_in(batch);
    counters_.bytes_received += transport_bytes(batch);
    if (capture_) [[unlikely]] {
      for (const wire::Packet& packet : batch) capture_->record(packet);
    }
    owner_.handle_batch(batch);
  }
}

void Port::take_from_udp(const wire::Packet& packet) {
  const auto source = admission_->admitted_source(packet);
  if (source == packet.path.source) return handle_batch({&packet, 1});
  if (!source) {
    counters_.packets_refused += packet.count;
    return;
  }
  wire::Packet detoured = packet;
  detoured.path.source = *source;
  handle_batch({&detoured, 1});
}

void Port::hand_on(const wire::Packet& packet, uint8_t slot) {
  counters_.packets_handed_on += packet.count;
  for (uint32_t i = 0; i < packet.count; ++i) {
    wire::Packet one = wire::slice(packet, i);
    one.path.hop_limit = kHandedOn;
    send_alone(shm_->outbound(slot), one, now_);
  }
}

void Port::Sorter::handle_batch(wire::Batch batch) {
  for (const wire::Packet& packet : batch) sort(packet);
}

void Port::Sorter::sort(const wire::Packet& packet) {
  if (!port_.admission_->admits_sender(packet.path, port_.now_)) [[unlikely]] {
    if (port_.counters_.packets_refused == 0) {
      port_.owner_.explain(
          fmt::format("a packet from {} was dropped: without --address, only this user's are taken",
                      to_string(packet.path.source)));
    }
    port_.counters_.packets_refused += packet.count;
    return;
  }
  if (slot_of(packet.destination_qp) == port_.slot_ || packet.destination_qp == wire::kMulticastQp)
      [[likely]] {
    return port_.take_from_udp(packet);
  }
  const Directory& directory = *port_.directory_;
  for (const uint32_t slot : directory.recipients(directory.own_home(), packet)) {
    // Only within this home: what has no --address must stay out of the network's reach.
    if (slot == port_.slot_ || !directory.find(directory.own_home(), slot)) {
      port_.take_from_udp(packet);
    } else {
      port_.hand_on(packet, slot);
    }
  }
}

Port::Descriptors Port::descriptors() const {
  const auto udp = udp_ ? udp_->descriptors() : std::array{-1, -1};
  return {{{.fd = serve_again_at_ == kNever ? shm_->descriptor() : -1, .events = POLLIN},
           {.fd = udp[0], .events = POLLIN},
           {.fd = udp[1], .events = POLLIN}}};
}

void Port::serve(Time now) {
  serve_again_at_ = shm_->serve() ? kNever : now + kServeRest;
  give_detours_windows();
}

// A ring holds its writer back, and a socket does not.
void Port::give_detours_windows() {
  if (!detour_ || !detour_->has_been_taken()) return;
  for (const auto& [slot, id] : shared_tx_queues_) {
    engine::TxQueueConfig& config = tx_queues_[static_cast<size_t>(id)].config;
    if (config.window_bytes != 0 || !shm_->outbound(slot).is_detoured()) continue;
    config = udp_->tx_queue_config(directory_->own_home());
    owner_.handle_tx_queue_change(id, config);
  }
}

void Port::set_sleeping(bool sleeping) { shm_->set_sleeping(sleeping); }

void Port::handle_timers(Time now) {
  if (now >= serve_again_at_) serve(now);
  shm_->handle_timers(now);
  liveness_->advance(now);
  if (!faults_) return;
  if (now >= faults_->next_deadline()) faults_->release(now);
  if (!faults_in_force_.any() && faults_->empty()) use_faults(false);
}

Time Port::next_deadline() const {
  return std::min({serve_again_at_, shm_->next_deadline(), faults_ ? faults_->next_deadline() : kNever});
}

bool Port::holds_packets() const { return faults_ && !faults_->empty(); }

void Port::flush_capture() {
  if (capture_) capture_->flush();
}

}  // namespace verbena::nic::link
