#!/bin/bash
# rdma-core's example programs and perftest, connecting through rdma_cm on each link.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

check_examples() {
  local address
  for address in 127.0.0.1 ::1; do
    cm_pair rping -s -a "$address" -V -C 10 -S 20000 -- rping -c -a "$address" -V -C 10 -S 20000
    expect_traffic client 200000
  done
  cm_pair rping -s -q -V -C 3 -- rping -c -q -a 127.0.0.1 -V -C 3
  cm_pair ucmatose -c 4 -m -- ucmatose -c 4 -m -s 127.0.0.1
  cm_pair udaddy -c 2 -- udaddy -c 2 -s 127.0.0.1
  cm_pair rdma_server -- rdma_client -s 127.0.0.1
}

check_mckey() {
  start receiver stdbuf -oL mckey -m 239.1.2.3 -b 127.0.0.1
  await_output receiver 'joined dgid'
  start sender mckey -m 239.1.2.3 -b 127.0.0.1 -s
  finish sender
  finish receiver
  expect_output receiver 'data transfers complete'
}

check_perftest() {
  local program words
  for program in ib_{send,write,read,atomic}_{bw,lat} 'ib_write_bw -b -q 2' 'ib_send_bw -c UD'; do
    read -ra words <<<"$program -R -F -n 20"
    cm_pair "${words[@]}" -- "${words[@]}" 127.0.0.1
    expect_output client '^ *[0-9]+ +[0-9]+ +[0-9.]+ '
  done
}

check() {
  OPTIONS=(--link "${1#*-}")
  "check_${1%-*}"
}

in_parallel check {examples,mckey,perftest}-{shm,udp}
