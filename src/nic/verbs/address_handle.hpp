#pragma once

#include "nic/verbs/object.hpp"

namespace verbena::nic::verbs {

struct AddressHandle final : Object, ibv_ah {
  AddressHandle(Runtime& its_runtime, ibv_pd* domain, const wire::Path& its_path);

  std::string describe() const override;

  const wire::Path path;
};

/// Checks an address vector, and resolves it as the kernel would: a peer out of reach is ENETUNREACH.
Result<wire::Path> resolve_path(const Runtime& runtime, const ibv_ah_attr& attributes);

}  // namespace verbena::nic::verbs
