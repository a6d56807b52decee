#!/bin/bash
# Programs under ThreadSanitizer, AddressSanitizer and Valgrind, with no setting of theirs. On each link.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

clean() { run "$@" >clean.log 2>&1 || { cat clean.log; fail "$*"; }; }

on_link() {
  if [[ ${AS_USER[*]} == *LD_PRELOAD* ]]; then
    echo 'skipped: the library has a sanitizer of its own'
    return
  fi
  OPTIONS=(--link "$1")
  # Older sanitizers cannot start where addresses are as random as newer kernels make them.
  local fixed=(setarch -R)
  clean env "VERBENA=$VERBENA" "${fixed[@]}" "$BUILD/tests/threaded_thread"
  clean "${fixed[@]}" "$BUILD/tests/threaded_address"
  clean valgrind -q --error-exitcode=9 --leak-check=full --fair-sched=yes "$BUILD/tests/threaded_plain"
  clean valgrind -q --error-exitcode=9 --leak-check=full --fair-sched=yes "$BUILD/tests/threaded_plain" open
  local settings
  for settings in -uASAN_OPTIONS ASAN_OPTIONS=detect_leaks=0; do
    if run env "$settings" "${fixed[@]}" "$BUILD/tests/bugs_address" freed-receive >freed.log 2>&1; then fail "a freed receive went unseen"; fi
    expect_output freed 'AddressSanitizer: heap-use-after-free'
    expect_output freed 'WRITE of size 64'
  done
}

in_parallel on_link shm udp
