#!/bin/bash
# --device: several NICs in one process.
# shellcheck source=../../support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

on_node() { OPTIONS=(--device "left=127.0.1.$1" --device "right=127.0.2.$1" --counters "$1-%d.json" "${@:2}"); }

check_link() {
  on_node 1 --link "$1"
  run "$BUILD/tests/rdmacm_calls" --gtest_brief=1 --gtest_filter='Devices.*'
  start server ibv_rc_pingpong -d right -g 0 -e -n 10
  await_port server 18515
  on_node 2 --link "$1"
  run ibv_rc_pingpong -d left -g 0 -e -n 10 127.0.0.1 >client.log
  finish server
  expect_output client 'remote address.*127.0.2.1'
  (($(counter 1-right.json receives_completed) == 10 && $(counter 2-left.json receives_completed) == 10)) ||
    fail "the devices' counters miss their traffic"
  [[ ! -s 1-left.json ]] || fail "a device that was not opened has counters"
}

check_rails() {
  if under_thread_sanitizer; then
    echo 'skipped rails: the thread sanitizer crashes UCX'
    return
  fi
  local node device alone
  mapfile -t alone < <(ucx_without_mpi)
  export UCX_TLS=rc UCX_NET_DEVICES=left:1,right:1
  on_node 1
  start server ucx_perftest "${alone[@]}"
  await_port server 13337
  on_node 2
  start client ucx_perftest "${alone[@]}" -t tag_bw -s 1048576 -n 20 -w 0 127.0.0.1
  finish client
  finish server
  for node in 1 2; do
    for device in left right; do
      (($(counter $node-$device.json bytes_sent) + $(counter $node-$device.json bytes_received) >= 8 << 20)) ||
        fail "the rail $device has not carried its share of 20 MiB at node $node"
    done
  done
}

refused() {
  local status=0
  unprivileged "$VERBENA" run "${@:3}" -- true 2>refused.log || status=$?
  ((status == $1)) || fail "'${*:3}' gave the status $status"
  expect_output refused "$2"
}

check_mistakes() {
  refused 2 'NAME=IP' --device 127.0.0.2
  refused 2 "is not a device's name" --device ../x=127.0.0.2
  refused 2 'two devices are named a' --device a=127.0.0.2 --device a=127.0.0.3
  refused 2 'the same address' --device a=127.0.0.2,b=127.0.0.2
  refused 2 'leave out --address' --device a=127.0.0.2 --address 127.0.0.3
  refused 1 'no interface that is up has the address 192.0.2.9' --device a=127.0.0.2,b=192.0.2.9
}

check() {
  case $1 in
    shm | udp) check_link "$1" ;;
    *) "check_$1" ;;
  esac
}

in_parallel check shm udp rails mistakes
