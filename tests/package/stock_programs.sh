#!/bin/bash
# perftest and rping, on the installation whose prefix is $VERBENA_BUILD.
# shellcheck source=../nic/rdma_cm/lib.sh
source "$(dirname "$0")/../nic/rdma_cm/lib.sh"

for link in shm udp; do
  OPTIONS=(--link "$link")
  pair 18515 ib_write_bw -F -n 100
  expect_traffic client $((100 << 16))
  cm_pair rping -s -V -C 10 -- rping -c -a 127.0.0.1 -V -C 10
done
unprivileged "$VERBENA" doctor rping
