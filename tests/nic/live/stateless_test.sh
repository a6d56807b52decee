#!/bin/bash
# Stock programs run against a stateless server, under faults.
# shellcheck source=../../support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

# served COUNTERS_FILE: the server used the mode.
served() { (($(counter "$1" stateless_packets) > 0)) || fail "the server served no packet without state"; }

# stateless_pair PROGRAM...: like pair, with only the server stateless.
stateless_pair() {
  echo "${OPTIONS[*]} $*"
  VERBENA_STATELESS=on VERBENA_COUNTERS=server.json start server "$@"
  await_port server 18515
  start client "$@" 127.0.0.1
  finish client
  finish server
}

check() {
  OPTIONS=(--link "$1")
  [[ $1 == shm ]] || OPTIONS+=(--loss 1% --reorder 1% --duplicate 1%)

  stateless_pair ibv_rc_pingpong -g 0 -c -e -n 200
  served server.json
  stateless_pair ibv_srq_pingpong -g 0 -c -e -n 200
  served server.json
  stateless_pair ib_read_bw -F -n 100
  served server.json
  # The client may send a window of standard packets before it has the hand-over, so the run must be longer.
  stateless_pair ib_write_bw -F -q 64 -n 100 --noPeak
  (($(counter server.json stateless_packets) * 10 >= $(counter server.json packets_received) * 9)) ||
    fail "under 90% of the server's packets were served without state: $(<server.json)"
  (($(counter server.json stateless_connections) == 64)) || fail "some connections kept their state"
  # Atomic operations are the host software's.
  stateless_pair ib_atomic_lat -F -n 100
  (($(counter server.json stateless_connections) == 1)) || fail "the connection was not stateless"

  VERBENA_STATELESS=on VERBENA_COUNTERS=server.json start server stdbuf -oL rping -s -d -a 127.0.0.1 -V -C 100 -S 9000
  await_output server rdma_listen
  start client rping -c -a 127.0.0.1 -V -C 100 -S 9000
  finish client
  finish server
  served server.json
}

in_parallel check udp shm
