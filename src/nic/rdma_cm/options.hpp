#pragma once

#include "abi/cm/identifier.hpp"

namespace verbena::abi::ucm {

/// rdma_set_option. The value is read from the program's memory.
Result<> set_option(Identifier& id, const rdma_ucm_set_option& command);

}  // namespace verbena::abi::ucm
