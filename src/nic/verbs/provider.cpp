// The private interface between libibverbs and hardware providers. Those libraries load, register
// themselves, and find no device of theirs.
#include <cerrno>

#include "nic/verbs/verbs.hpp"

extern "C" {
[[gnu::visibility("default")]] bool verbs_allow_disassociate_destroy = false;

int refuse_provider_call() { return errno = EOPNOTSUPP; }

void* refuse_provider_object() {
  errno = EOPNOTSUPP;
  return nullptr;
}
}

VERBENA_EXPORT [[gnu::alias("refuse_provider_object")]] void* verbs_open_device();
VERBENA_EXPORT [[gnu::alias("refuse_provider_object")]] void* _verbs_init_and_alloc_context();

#define VERBENA_REFUSED(name) VERBENA_EXPORT [[gnu::alias("refuse_provider_call")]] int name();
#include "refused_provider_calls.inc"
