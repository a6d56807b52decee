#pragma once

#include <optional>

#include "core/base/result.hpp"
#include "core/wire/address.hpp"

namespace verbena::tools {

/// Whether a TCP socket of this network namespace, or an rdma_cm id of this user's processes in it, listens
/// on the port: at any address, or for connections to `address`.
Result<bool> is_listened_on(uint16_t port, const std::optional<wire::Address>& address);

}  // namespace verbena::tools
