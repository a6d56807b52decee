#!/bin/bash
# rping checks its data between two network namespaces, and under loss, reordering and duplication.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

FAULTS=(--loss 1% --reorder 1% --duplicate 1%)
RPING=(rping -V -C 100 -S 20000)

between_hosts() {
  add_far_host
  OPTIONS=(--address "$NEAR_ADDRESS" --counters server.json "$@")
  start server "${RPING[@]}" -s -a "$NEAR_ADDRESS"
  await_listener server
  start_far client --counters client.json "$@" -- "${RPING[@]}" -c -a "$NEAR_ADDRESS"
  finish client
  finish server
}

within_host() {
  OPTIONS=("$@")
  cm_pair "${RPING[@]}" -s -- "${RPING[@]}" -c -a 127.0.0.1
}

neighbours() {
  add_far_host
  ip route add 203.0.113.0/24 via 192.0.2.99
  OPTIONS=(--address "$NEAR_ADDRESS")
  run "$BUILD/tests/rdmacm_calls" --gtest_brief=1 --gtest_filter='Neighbours.*:Loopback.*'
}

check() {
  case $1 in
    neighbours)
      neighbours
      return
      ;;
    hosts) between_hosts ;;
    faulty-hosts) between_hosts "${FAULTS[@]}" ;;
    faulty-go-back-n) between_hosts "${FAULTS[@]}" --recovery go-back-n ;;
    faulty-*) within_host "${FAULTS[@]}" --link "${1#*-}" ;;
  esac
  expect_traffic server 2000000
  expect_traffic client 2000000
  [[ $1 == hosts ]] || (($(counter client.json packets_resent) + $(counter server.json packets_resent) > 0)) ||
    fail 'nothing was resent, so the faults had no effect'
}

in_parallel check neighbours hosts faulty-{hosts,go-back-n,shm,udp}
