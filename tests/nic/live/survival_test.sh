#!/bin/bash
# Peers that die, stop or belong to another user, and a full disk.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

short_pingpong() { pair 18515 ibv_rc_pingpong -g 0 -n 20 -c; }

is_sending() { unprivileged "$VERBENA" stat --json | grep -Eq '"bytes_sent": ?[0-9]{7}'; }

start_transfer() {
  local program=(ib_write_bw -F -s 1000000 --run_infinitely "$@")
  start server "${program[@]}"
  await_port server 18515
  start client "${program[@]}" 127.0.0.1
  await "the transfer to start" while_running client is_sending
}

expect_retries_exceeded() {
  # perftest's reporting thread keeps it alive.
  await_output client 'Failed status 12'
  stop client
}

killed() {
  mount -t tmpfs none /dev/shm
  start_transfer
  stop server
  expect_retries_exceeded
  short_pingpong

  start_transfer
  stop client
  stop server
  ! grep -q verbena /proc/net/unix || fail "a Unix socket is left"
  [[ -z $(ss -Huan) ]] || fail "a UDP socket is left"
  [[ -z $(ls /dev/shm) ]] || fail "shared memory is left"
  short_pingpong
}

# Longer than a full ring is waited for, and than all of the queue pair's time-outs.
paused() {
  start_transfer -u 12
  kill -STOP "${PID[server]}"
  sleep 0.7
  kill -CONT "${PID[server]}"
  local before
  before=$(received)
  await "the transfer to go on" while_running client has_received $((before + 20000000))
  ! grep -q 'Failed status' client.log || fail "a pause failed the transfer"
}

received() { unprivileged "$VERBENA" stat --json | grep -Eo '"bytes_received": ?[0-9]+' | tr -dc '0-9\n' | sort -n | tail -n 1; }
has_received() { (($(received) >= $1)); }

full_disk() {
  mkdir disk
  mount -t tmpfs -o size=8k none disk
  OPTIONS+=(--pcap disk/%p.pcap --counters disk/%p.json)
  pair 18515 ibv_rc_pingpong -g 0 -n 200 -c
  expect_output client '^200 iters in'
  expect_output client '^verbena: .*pcap.*No space left on device'
  expect_output client '^verbena: .*json.*No space left on device'
}

# The other user's client tries the server's memory, if it is told to use nothing else.
other_user() {
  ((EUID == 0)) || return 0
  OPTIONS+=(--explain)
  start server ibv_rc_pingpong -g 0 -n 20
  await_port server 18515
  local owner=("${AS_USER[@]}")
  AS_USER=("${owner[@]/65534/65533}")
  ! unprivileged "$VERBENA" stat --json | grep -q pingpong || fail "another user can read the counters"
  start client ibv_rc_pingpong -g 0 -n 20 127.0.0.1
  finish client failure
  case ${OPTIONS[1]} in
    shm) expect_output client 'belongs to user 65534' ;;
    udp) expect_output client '--address 127.0.0.2' ;;
  esac
  AS_USER=("${owner[@]}")
  (($(received) == 0)) || fail "another user's packets arrived"

  # That user's own processes still work beside it.
  AS_USER=("${owner[@]/65534/65533}")
  OPTIONS=()
  PID[bystander]=${PID[server]}
  pair 18516 ibv_rc_pingpong -g 0 -n 20 -p 18516
}

check() {
  OPTIONS=(--link "${1%-*}")
  "${1#*-}"
}

in_parallel check {shm,udp}-{killed,paused,full_disk,other_user}
