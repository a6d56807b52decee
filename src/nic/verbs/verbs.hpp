#pragma once

// rdma-core's declarations, made visible so that defining one exports it.
#pragma GCC visibility push(default)
#include <infiniband/verbs.h>
#pragma GCC visibility pop

// The header hides these functions behind macros, and this library defines the functions.
#undef ibv_query_port
#undef ibv_reg_mr
#undef ibv_reg_mr_iova

/// Around verbs that are defined inside our namespace, where their declarations' visibility does not reach.
#define VERBENA_BEGIN_VERBS _Pragma("GCC visibility push(default)") extern "C" {
#define VERBENA_END_VERBS \
  }                       \
  _Pragma("GCC visibility pop")

/// For exported functions that no installed header declares.
#define VERBENA_EXPORT extern "C" [[gnu::visibility("default")]]
