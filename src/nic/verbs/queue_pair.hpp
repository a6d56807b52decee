#pragma once

#include <vector>

#include "nic/verbs/object.hpp"

namespace verbena::nic::verbs {

class RequestBuilder;

struct QueuePair final : Object, ibv_qp_ex {
  QueuePair(Runtime& its_runtime, const ibv_qp_init_attr_ex& attributes);
  ~QueuePair() override;

  static QueuePair& of(ibv_qp* verbs) { return of(reinterpret_cast<ibv_qp_ex*>(verbs)); }
  static QueuePair& of(ibv_qp_ex* verbs) { return *static_cast<QueuePair*>(verbs); }

  Result<> check_idle() const override;
  Result<> release() override;
  std::string describe() const override;
  /// With the lock held.
  void leave_groups();
  /// With the lock held: posted, and not yet complete.
  uint32_t sends_outstanding() const { return engine::Nic::sends_outstanding(*transport) + held_sends; }
  /// With the lock held: has the engine take and send what was posted, before the queue pair changes.
  void settle();

  engine::QueuePair* transport = nullptr;
  /// Only with IBV_QP_INIT_ATTR_SEND_OPS_FLAGS.
  std::unique_ptr<RequestBuilder> builder;
  /// Whether its send requests matter to a fault on cue, --explain, --strict or --timing, or it is a forked
  /// child's copy.
  bool is_watched;
  uint64_t unsignalled_in_a_row = 0;  ///< Counted only if it is watched.
  uint32_t held_sends = 0;            ///< By --timing adverse.
  // What the engine does not keep.
  uint8_t port = 0;
  ibv_mtu path_mtu{};  ///< As it was asked for.
  ibv_ah_attr address{};
  std::vector<wire::Address> groups;
};

}  // namespace verbena::nic::verbs
