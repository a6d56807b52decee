#!/bin/bash
# librdmacm's calls, one by one, on each link.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

check_link() {
  OPTIONS=(--link "$1")
  run "$BUILD/tests/rdmacm_calls" --gtest_brief=1 --gtest_filter='-Neighbours.*:Devices.*'
}

in_parallel check_link shm udp
