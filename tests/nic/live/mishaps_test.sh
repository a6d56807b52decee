#!/bin/bash
# The tests of live_mishaps on each link.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"
ulimit -c 0

check() {
  OPTIONS=(--link "$1")
  run "$BUILD/tests/live_mishaps" --gtest_brief=1 >mishaps.log 2>&1 || { cat mishaps.log && fail "$1"; }
  expect_output mishaps 'PASSED +\] [1-9]'
}

in_parallel check shm udp
