#pragma once

#include "nic/verbs/object.hpp"

namespace verbena::nic::verbs {

/// A protection domain, or a parent domain, which shares the number of one. It is only a number, so a
/// forked child may go on using its parent's.
struct ProtectionDomain final : Object, ibv_pd {
  ProtectionDomain(Runtime& its_runtime, ibv_context* its_context, ProtectionDomain* base = nullptr,
                   Object* thread_domain = nullptr);

  static ProtectionDomain& of(ibv_pd* verbs) { return *static_cast<ProtectionDomain*>(verbs); }
  std::string describe() const override;

  const engine::Domain number;
  const bool is_parent;
};

}  // namespace verbena::nic::verbs
