#include "nic/link/udp/steering.hpp"

#include <linux/filter.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>

#include "core/wire/framing.hpp"
#include "core/wire/hello.hpp"

namespace verbena::nic::link::udp {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLeastReviewGap = 5ms;
/// A stray may go to a process that is stopped and tells nobody, so a busy process also looks unasked.
constexpr Duration kReviewInterval = 100ms;

// Offsets in the UDP payload.
constexpr uint32_t kQueuePairWordOffset = 4;
constexpr uint32_t kMadSlotOffset = wire::kBaseHeaderBytes + 8 + wire::kMadSteeringOffset;

/// Even, so that a process's old and new notices are never neighbours.
uint32_t place_notice(uint8_t slot, uint8_t place) { return slot << 9 | place << 1; }

}  // namespace

uint8_t addressed_slot(const wire::Packet& packet) {
  if (packet.destination_qp != wire::kManagementQp) return raw(packet.destination_qp) >> 16;
  if (packet.payload == nullptr || packet.length != wire::kMadBytes) return 0;
  return load_big<1>(packet.payload + wire::kMadSteeringOffset);
}

Steering::Steering(int socket, const wire::Address& address, uint8_t slot, Notices& notices)
    : socket_(socket),
      address_(address),
      notices_(&notices),
      topic_(notices.topic("udp place", address)),
      self_{slot, kUnknownPlace} {
  move_to(kUnknownPlace);
}

Steering::~Steering() {
  if (notices_ != nullptr) notices_->withdraw(topic_, place_notice(self_.slot, self_.place));
}

void Steering::handle_probe(const wire::Packet& probe) {
  const auto place = static_cast<uint8_t>(raw(probe.destination_qp));
  if (probe.path.source != address_ || place == self_.place) return;
  move_to(place);
  members_ = read_members();
  install_program();
}

std::vector<wire::Packet> Steering::review(Time now) {
  earliest_review_ = now + kLeastReviewGap;
  next_review_ = now + kReviewInterval;
  const std::vector<Member> known = std::exchange(members_, read_members());
  if (!std::exchange(doubted_, false) && members_ == known) return {};

  if (members_.size() == 1) move_to(members_.front().place = 0);
  install_program();
  std::vector<wire::Packet> probes;
  for (uint32_t place = 0; members_.size() > 1 && place < members_.size(); ++place) {
    probes.push_back({.path = {.source = address_, .destination = address_},
                      .opcode = wire::Opcode::kDatagram,
                      .destination_qp = wire::Qpn(kProbePrefix << 8 | place),
                      .source_qp = wire::Qpn(kProbePrefix << 8 | self_.slot)});
  }
  return probes;
}

std::vector<Steering::Member> Steering::read_members() const {
  std::vector<Member> members;
  for (const uint32_t notice : notices_->list(topic_)) {
    const Member member{static_cast<uint8_t>(notice >> 9), static_cast<uint8_t>(notice >> 1)};
    if (members.empty() || members.back().slot != member.slot) members.push_back(member);
  }
  return members;
}

void Steering::move_to(uint8_t place) {
  // Without the notice, packets reach this process by being handed on.
  (void)notices_->post(topic_, place_notice(self_.slot, place));
  if (place != self_.place) notices_->withdraw(topic_, place_notice(self_.slot, self_.place));
  self_.place = place;
}

// The group has one program, and ours may replace a newer one that was installed since we read the notices.
void Steering::install_program() const {
  for (std::vector<Member> used, posted = members_; posted != used; posted = read_members()) {
    used = posted;
    attach_program(used);
  }
}

void Steering::attach_program(const std::vector<Member>& members) const {
  std::vector<sock_filter> steps = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, kQueuePairWordOffset),
      BPF_STMT(BPF_ALU | BPF_AND | BPF_K, 0xffffff),
      BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, kProbePrefix << 8, 0, 2),
      BPF_STMT(BPF_ALU | BPF_AND | BPF_K, 0xff),
      BPF_STMT(BPF_RET | BPF_A, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, raw(wire::kManagementQp), 0, 2),
      BPF_STMT(BPF_LD | BPF_B | BPF_ABS, kMadSlotOffset),
      BPF_STMT(BPF_JMP | BPF_JA, 1),
      BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, 16),
  };
  for (const Member& member : members) {
    if (member.place >= members.size()) continue;
    steps.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, member.slot, 0, 1));
    steps.push_back(BPF_STMT(BPF_RET | BPF_K, member.place));
  }
  // The rest goes to anybody, so that a resend gets past a process that is stopped.
  steps.push_back(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<uint32_t>(SKF_AD_OFF + SKF_AD_RANDOM)));
  steps.push_back(BPF_STMT(BPF_ALU | BPF_MOD | BPF_K, std::max<uint32_t>(members.size(), 1)));
  steps.push_back(BPF_STMT(BPF_RET | BPF_A, 0));
  sock_fprog program;
  std::memset(&program, 0, sizeof program);  // Valgrind looks at its padding too.
  program.len = static_cast<uint16_t>(steps.size());
  program.filter = steps.data();
  setsockopt(socket_, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program, sizeof program);
}

}  // namespace verbena::nic::link::udp
