#!/bin/bash
# rdma-core's own suite, on each link.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

on_link() {
  OPTIONS=(--link "$1")
  TIME_LIMIT=240
  # Later suites ask `rdma link` first, and then sysfs. On a kernel without RDMA it fails, where they want no links.
  mkdir -m 755 bin && printf '#!/bin/sh\necho []\n' | install /dev/stdin bin/rdma
  PATH=$PWD/bin:$PATH
  run /usr/bin/python3 -B "$SOURCE/tests/nic/verbs/rdma_core.py" -v 2>&1 || fail "on $1"
}

in_parallel on_link shm udp
