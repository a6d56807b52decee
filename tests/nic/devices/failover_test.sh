#!/bin/bash
# `verbena fault` on running programs, on each link.
# shellcheck source=../../support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

fault() { unprivileged "$VERBENA" fault "$@" >fault.log 2>&1; }
shows() { unprivileged "$VERBENA" stat --json --interval 50ms | jq -e "$1" >/dev/null; }

example() {
  # Any sanitizer is for the programs, and not for the script's shell.
  printf '#!/bin/sh\nexec %s "$@"\n' "${SANITIZED[*]} $VERBENA" | install /dev/stdin verbena
  unprivileged env -u LD_PRELOAD VERBENA=./verbena "$SOURCE/examples/failover/run" "$BUILD/examples/example_failover" \
    --link "$1" >example.log 2>&1 || fail "the example on $1"
}

changes() {
  local flowing='.processes | length == 2 and all(.per_second.packets_received > 0)'
  OPTIONS=(--link "$1" --address 127.0.0.2)
  start server ibv_rc_pingpong -g 0 -e -n 100000000
  await_port server 18515
  OPTIONS=(--link "$1" --address 127.0.0.3)
  start client ibv_rc_pingpong -g 0 -e -n 100000000 127.0.0.1
  await "traffic" shows "$flowing"

  fault set 127.0.0.3 --duplicate 50% --delay 1ms
  await "duplicates" shows '.processes | .[0].counters.duplicates_received > 0 and .[1].counters.packets_duplicated_by_fault > 0'
  shows '.processes[0].counters.packets_duplicated_by_fault == 0' || fail "a fault hit another address"
  fault reset
  fault cut 127.0.0.2 127.0.0.9
  shows '[.processes[].cut_from] == [["127.0.0.9"], []]' || fail "stat does not show the cut"
  fault heal 127.0.0.9 127.0.0.2
  shows '[.processes[].cut_from] == [[], []]' || fail "the cut has not healed"
  await "traffic after the faults" shows "$flowing"

  ! fault down 127.0.0.9 || fail "an address with no device was accepted"
  expect_output fault 'no process of this user has a device open at 127.0.0.9'
  ! fault set || fail "nothing to set was accepted"
  ! fault set --loss lots || fail "a bad share was accepted"
  expect_output fault '--loss'

  # Whichever end has a request under way gives up.
  fault cut 127.0.0.2 127.0.0.3
  await "a failed request" grep -q 'retry counter exceeded' server.log client.log
}

killed_behind_cut() {
  OPTIONS=(--address 127.0.0.2)
  start server stdbuf -oL rping -s -d -a 127.0.0.2
  await_port server 7174
  OPTIONS=(--address 127.0.0.3)
  start client rping -c -a 127.0.0.2
  await_output server ESTABLISHED
  kill -STOP "${PID[client]}"
  fault cut 127.0.0.2 127.0.0.3
  stop client
  # Twice as long as the news would take.
  unprivileged "$VERBENA" stat --interval 1200ms >stat.log
  ! grep -q DISCONNECTED server.log || fail "the news has crossed the cut"
}

port_events() {
  OPTIONS=(--device left=127.0.1.1 --device right=127.0.2.1)
  start left stdbuf -oL ibv_asyncwatch -d left
  start right stdbuf -oL ibv_asyncwatch -d right
  await_output left 'async event FD'
  await_output right 'async event FD'
  fault down 127.0.2.1
  await_output right IBV_EVENT_PORT_ERR
  shows '[.processes[] | [.device, .port_up]] | sort == [["left", true], ["right", false]]' || fail "the states"
  kill -STOP "${PID[right]}"
  fault up 127.0.2.1
  expect_output fault 'obeys when it runs'
  kill -CONT "${PID[right]}"
  await_output right IBV_EVENT_PORT_ACTIVE
  ! grep -q IBV_EVENT left.log || fail "the other device had an event"
}

check() { "${1%-*}" "${1#*-}"; }

in_parallel check {example,changes}-{shm,udp} killed_behind_cut port_events
