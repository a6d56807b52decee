// The private interface between libibverbs and hardware providers. Those libraries load, register
// themselves, and find no device of theirs.
#include <cerrno>

extern "C" {
[[gnu::visibility("default")]] bool verbs_allow_disassociate_destroy = false;

int refuse_provider_call() { return errno = EOPNOTSUPP; }

void* refuse_provider_object() {
  errno = EOPNOTSUPP;
  return nullptr;
}
}

/// The name in C++ differs, since some releases' headers declare some of these.
#define VERBENA_PROVIDER_CALL(name, refusal) \
  extern "C"                                 \
      [[gnu::visibility("default"), gnu::alias(#refusal)]] decltype(refusal) provided_##name asm(#name);

VERBENA_PROVIDER_CALL(_verbs_init_and_alloc_context, refuse_provider_object)
VERBENA_PROVIDER_CALL(ibv_dmabuf_heap_alloc, refuse_provider_object)
VERBENA_PROVIDER_CALL(ibv_dmabuf_heap_cc_shared_init, refuse_provider_object)
VERBENA_PROVIDER_CALL(verbs_open_device, refuse_provider_object)
#include "provider_calls.inc"
