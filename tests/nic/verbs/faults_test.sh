#!/bin/bash
# --explain and --fault, on each link.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

# check NAME FILTER: runs the tests of faults.cpp that match; there must be one.
check() {
  run "$BUILD/tests/verbs_faults" --gtest_brief=1 "--gtest_filter=$2" >"$1.log" 2>&1 || { cat "$1.log"; fail "$2"; }
  expect_output "$1" 'PASSED +\] [1-9]'
}

explanations() {
  OPTIONS=(--link "$1")
  check silent 'Leaks.*:Limits.*:Teardown.*'
  if grep -q verbena: silent.log; then fail "it explains without being asked"; fi
  OPTIONS+=(--explain)
  check explained 'Explained.*'
  if grep -q leaked explained.log; then fail "a tidy program is said to leak"; fi
  check leaks 'Leaks.*'
  for object in 'queue pair 0x[0-9a-f]+ \(RC, RESET\)' 'memory region .*8192 bytes' 'completion queue' \
    'protection domain' 'context'; do
    expect_output leaks "^verbena: at exit: leaked $object"
  done
  [[ $(grep -c leaked leaks.log) == 5 ]] || fail "objects that a static destructor frees are said to leak"
}

cues() {
  local cue name count=0
  while read -r cue name; do
    OPTIONS=(--link "$1" --explain --fault "$cue")
    check "$name" "Cued.$name"
    expect_output "$name" 'fault on cue'
    count=$((count + 1))
  done < <(sed -n '/^\/\/ --fault /{N; s/\/\/ --fault \(.*\)\nTEST_F(Cued, \(.*\)) {/\1 \2/p}' "$SOURCE/tests/nic/verbs/faults.cpp")
  ((count == $(grep -c '^TEST_F(Cued' "$SOURCE/tests/nic/verbs/faults.cpp"))) || fail "a Cued test names no fault"
}

refused_connection() {
  OPTIONS=(--link "$1" --fault connection:1)
  start server stdbuf -oL rping -s -d -C 1 -a 127.0.0.1
  await_output server rdma_listen
  OPTIONS=(--link "$1" --explain)
  # Until the server listens, a client is rejected with another reason: 8, no such service.
  # shellcheck disable=SC2317  # called through await
  rejected() { ! run rping -c -C 1 -a 127.0.0.1 >first.log 2>&1 && grep -q 'REJECTED, error 28' first.log; }
  await "the rejection" while_running server rejected
  run rping -c -C 1 -V -a 127.0.0.1 >second.log 2>&1 || fail "the second connection failed too"
  if grep -q verbena: second.log; then fail "a correct librdmacm program is blamed"; fi
  finish server any
}

bad_cues() {
  local cue words
  while read -r cue words; do
    OPTIONS=(--fault "$cue")
    if run true 2>bad.log; then fail "--fault $cue was accepted"; fi
    expect_output bad "--fault.*$words"
  done <<'CASES'
explode:1 not a fault
request request:N
request:0 0
request:1:SUCCESS not a failing
registration:5ms 5ms
port-down:1:soon soon
CASES
}

on_link() {
  explanations "$1"
  cues "$1"
  refused_connection "$1"
  [[ $1 == udp ]] || bad_cues
}

in_parallel on_link shm udp
