#!/bin/bash
# rdma-core's own suite, on each link.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

on_link() {
  OPTIONS=(--link "$1")
  TIME_LIMIT=240
  run /usr/bin/python3 -B "$SOURCE/tests/nic/verbs/rdma_core.py" -v 2>&1 || fail "on $1"
}

in_parallel on_link shm udp
