#!/bin/bash
# The portable verbs tests, on each link, and once more with stateless servers.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

on_link() {
  OPTIONS=(--link "$1")
  [[ $1 != auto ]] || OPTIONS+=(--stateless on)
  run "$BUILD/tests/verbs_calls" --gtest_brief=1 >calls.log 2>&1 || { cat calls.log; fail "on $1"; }
  cat calls.log
  # Only a machine without IPv6 may skip a test.
  if [[ -n $(ip -6 address) ]] && grep -q SKIPPED calls.log; then fail "a test was skipped"; fi
}

in_parallel on_link shm udp auto
