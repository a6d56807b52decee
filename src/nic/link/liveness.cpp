#include "nic/link/liveness.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "nic/link/port.hpp"
#include "nic/link/slot_name.hpp"
#include "os/saved_errno.hpp"

namespace verbena::nic::link {
namespace {

constexpr std::string_view kLivenessSuffix = "/liveness";
/// Asking again finds a peer that has died since, and replaces a question or an answer that found no room.
constexpr Duration kAskAgainAfter = std::chrono::milliseconds(3);

}  // namespace

Result<std::unique_ptr<Liveness>> Liveness::open(Port& port, Receiver& owner, os::Poller& poller) {
  auto made = os::adopt(socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "make a Unix socket");
  if (!made) return failure_of(made);
  SlotName name(port.slot(), kLivenessSuffix);
  if (bind(made->get(), name.address(), name.size()) != 0)
    return os::system_failure("bind an abstract Unix socket");
  auto liveness = std::make_unique<Liveness>(port, owner, std::move(*made));
  if (auto added = poller.add(liveness->socket_, *liveness); !added) return failure_of(added);
  return liveness;
}

bool Liveness::send(uint8_t slot, const Message& message) const {
  const os::SavedErrno saved;
  SlotName name(slot, kLivenessSuffix);
  const long sent =
      syscall(SYS_sendto, socket_.get(), &message, sizeof message, MSG_NOSIGNAL, name.address(), name.size());
  return sent >= 0 || errno == EAGAIN;
}

engine::PeerSilence Liveness::judge(const wire::Address& address, uint8_t slot, Time sent_at,
                                    Time quiet_since, Time now) {
  using enum engine::PeerSilence;
  if (!port_.addresses().is_local(address)) return kUnexplained;
  Peer& peer = peers_[slot];
  if (peer.caught_up_to > quiet_since) return peer.overrun_at > sent_at ? kOverrun : kUnexplained;
  if (now < peer.asked_at + kAskAgainAfter) return kBehind;
  peer.asked_at = now;
  // The last packets of one that has died may still wait here.
  if (!send(slot, {.asked_at = now, .slot = port_.slot()}))
    heard_.push_back({now, 0, slot, 0, Kind::kAnswer});
  return kBehind;
}

void Liveness::handle_input() {
  constexpr size_t kMostAtOnce = 256;
  std::array<std::byte, sizeof(Message)> bytes{};
  while (heard_.size() < kMostAtOnce && syscall(SYS_read, socket_.get(), bytes.data(), bytes.size()) >= 0)
    heard_.push_back(std::bit_cast<Message>(bytes));
}

void Liveness::handle_heard(Time now) {
  const std::vector<Message> messages = std::exchange(heard_, {});
  port_.receive_all(now);
  for (const Message& message : messages) {
    if (message.kind == Kind::kQuestion) {
      // A later question must not keep the round from ending.
      if (!owed_.try_emplace(message.slot, message.asked_at).second) continue;
      for (const engine::TxQueueId tx_queue : port_.tx_queues_to(message.slot)) owner_.start_round(tx_queue);
      continue;
    }
    Peer& peer = peers_[message.slot];
    if (message.asked_at > peer.asked_at) continue;
    peer.caught_up_to = std::max(peer.caught_up_to, message.asked_at);
    const uint32_t overruns = message.overruns + port_.overruns(message.slot);
    if (std::exchange(peer.overruns, overruns) != overruns) peer.overrun_at = now;
  }
}

void Liveness::answer_owed() {
  std::erase_if(owed_, [&](const auto& question) {
    const auto [slot, asked_at] = question;
    const auto is_over = [&](engine::TxQueueId tx_queue) { return owner_.round_is_over(tx_queue); };
    if (!std::ranges::all_of(port_.tx_queues_to(slot), is_over)) return false;
    send(slot, {asked_at, port_.overruns(slot), port_.slot(), 0, Kind::kAnswer});
    return true;
  });
}

}  // namespace verbena::nic::link
