#!/bin/bash
# The library as a guest: memory that goes away, and the host's signals and heap. On each link.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"
ulimit -c 0

# check FILTER [VARIABLE=VALUE...]
check() {
  run env "${@:2}" "$BUILD/tests/verbs_guest" --gtest_brief=1 "--gtest_filter=$1" >guest.log 2>&1 || { cat guest.log; fail "$*"; }
  expect_output guest 'PASSED +\] [1-9]'
}

on_link() {
  if [[ ${AS_USER[*]} == *LD_PRELOAD* ]]; then
    echo 'skipped: a sanitizer that is loaded first takes the calls that these tests are about'
    return
  fi
  OPTIONS=(--link "$1")
  check 'LostPages.*:Signals.*:FullHeap.*'
  # Each needs a heap that nothing has used.
  local test
  for test in $("$BUILD/tests/verbs_guest" --gtest_list_tests '--gtest_filter=HeapPages.*' | grep '^ '); do
    check "HeapPages.$test"
  done
  local ours=$BUILD/lib/verbena/libibverbs.so.1 order
  for order in "$ours:libjemalloc.so.2" "libjemalloc.so.2:$ours"; do
    check 'OtherAllocator.*' "LD_PRELOAD=$order" MALLOC_CONF=dirty_decay_ms:0,muzzy_decay_ms:0
    if grep -q 'cannot be preloaded' guest.log; then fail "jemalloc is not installed"; fi
  done
}

in_parallel on_link shm udp
