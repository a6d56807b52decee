#pragma once

#include "nic/rdma_cm/identifier.hpp"

namespace verbena::nic::rdma_cm {

/// rdma_set_option. The value is read from the program's memory.
Result<> set_option(Identifier& id, const rdma_ucm_set_option& command);

}  // namespace verbena::nic::rdma_cm
