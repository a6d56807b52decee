#!/bin/bash
# `verbena stat` sees running, stopped and absent processes.
# shellcheck source=../../support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

stat() { unprivileged "$VERBENA" stat "$@" >stat.log 2>&1; }
shows() { stat --json --interval 50ms && jq -e "$1" stat.log >/dev/null; }

stat
expect_output stat 'No process'
shows '. == {version: 1, processes: []}' || fail "an empty report is wrong"
! stat --interval soon || fail "a bad interval was accepted"
expect_output stat '--interval'

OPTIONS=(--link udp --loss 2% --delay 1ms)
start server ibv_rc_pingpong -g 0 -e -n 100000000 -s 16384
await_port server 18515
start client ibv_rc_pingpong -g 0 -e -n 100000000 -s 16384 127.0.0.1
await "rates and resends" shows '.processes | length == 2 and all(.per_second.bytes_sent > 0 and
  .counters.packets_resent > 0 and .queue_pairs[0].per_second.bytes_received > 0) and
  .[0].queue_pairs[0].peer_number == .[1].queue_pairs[0].number'

stat --pid "${PID[client]}" --count 2 --interval 10ms
(($(grep -c "^ibv_rc_pingpong (pid ${PID[client]}) at 127.0.0.1, link udp" stat.log) == 2)) || fail "--count"
expect_output stat '0x02.... +RC +RTS +127.0.0.1 0x01'
! stat --pid 1 --interval 1ms || fail "a process without the device was accepted"
expect_output stat 'process 1 does not answer'

stop client
kill -STOP "${PID[server]}"
shows '.processes | length == 1 and (.[0].error | length > 0)' || fail "a stopped process is not reported"
