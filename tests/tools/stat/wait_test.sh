#!/bin/bash
# `verbena wait` returns for rdma_cm and TCP listeners, and only for those.
# shellcheck source=../../support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

# gives STATUS ARGUMENT...
gives() {
  local status=0
  unprivileged "$VERBENA" wait "${@:2}" >wait.log 2>&1 || status=$?
  ((status == $1)) || fail "'wait ${*:2}' gave the status $status, not $1"
}

gives 2 http
gives 2 70000
gives 1 7174 --timeout 20ms
expect_output wait 'nothing listens on port 7174 after 20'

launch early unprivileged "$VERBENA" wait 7174
OPTIONS=(--address 127.0.0.2)
start rping rping -s -C 1
finish early
gives 0 7174 --address 127.0.0.2
gives 1 7174 --address 127.0.0.3 --timeout 0
gives 1 7175 --timeout 0
run rping -c -a 127.0.0.2 -C 1 >client.log 2>&1
finish rping

start pingpong ibv_rc_pingpong -g 0 -n 1 -e
gives 0 18515 --pid "${PID[pingpong]}"
gives 0 18515 --address 127.0.0.1
run ibv_rc_pingpong -g 0 -n 1 -e 127.0.0.1 >client.log
finish pingpong

start broken ibv_rc_pingpong -d absent
gives 1 18515 --pid "${PID[broken]}"
expect_output wait 'has ended, and nothing listens on port 18515'
