#pragma once

#include "core/engine/receive_queue.hpp"
#include "nic/verbs/object.hpp"

namespace verbena::nic::verbs {

/// A shared receive queue.
struct SharedQueue final : Object, ibv_srq {
  SharedQueue(Runtime& its_runtime, ibv_pd* domain, const ibv_srq_init_attr& attributes);

  static SharedQueue* of(ibv_srq* verbs) { return static_cast<SharedQueue*>(verbs); }
  Result<> release() override;
  std::string describe() const override;

  engine::ReceiveQueue receives;
};

}  // namespace verbena::nic::verbs
