#!/bin/bash
# perftest's programs run unchanged on each link. Each measures the processor's clock for a while before it
# reports, so the groups below run side by side.
# shellcheck source=tests/nic/live/perftest.sh
source "$(dirname "$0")/perftest.sh"

check_group() {
  local link=${1%-*} verb=${1#*-} size=(-s 70000)
  OPTIONS=(--link "$link")
  [[ $verb == atomic ]] && size=(-A CMP_AND_SWAP)
  perftest 1 "ib_${verb}_bw" -n 200 -b -q 3 "${size[@]}"
  perftest 1 "ib_${verb}_bw" -n 200 -R
  perftest 1 "ib_${verb}_lat" -n 50
  case $verb in
    send) perftest 1 ib_send_bw -n 200 -e -c UD -s 2048 ;;
    write) perftest 1 ib_write_lat -n 20 -R -s 8388608 ;;
    read) perftest 1 ib_read_lat -n 20 -e -s 1048576 ;;
  esac
}

in_parallel check_group {shm,udp}-{send,write,read,atomic}
