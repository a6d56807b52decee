#!/bin/bash
# rdma-core's example programs run unchanged on each link.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

pingpong() {
  pair 18515 "ibv_$1_pingpong" -g 0 -n 100 -c "${@:2}"
  expect_output client '^100 iters in'
  ! grep -q 'invalid data' server.log || fail "the server found wrong bytes"
  local sent
  sent=$(counter client.json packets_sent)
  ((sent >= 100 && sent == $(counter client.json "${link}_packets_sent") + $(counter client.json packets_undeliverable))) ||
    fail "the packets did not all go over $link"
}

check_link() {
  link=$1
  OPTIONS=(--link "$link")
  run ibv_devinfo -v >devinfo.log
  expect_output devinfo 'hca_id:\s+verbena0'
  expect_output devinfo 'PORT_ACTIVE'
  for kind in rc uc ud srq; do
    pingpong $kind
    pingpong $kind -e
  done
  pingpong rc -N -t
  pingpong rc -N -e -s 100000 -m 4096
  pingpong rc -s 1 -r 1
  pingpong uc -s 30000 -m 256
  pingpong ud -s 4096
}

in_parallel check_link shm udp
