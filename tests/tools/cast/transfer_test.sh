#!/bin/bash
# `verbena cast` through a live switch: whole files, on each link, under loss and between hosts.
# shellcheck source=tests/tools/cast/cast.sh
source "$(dirname "$0")/cast.sh"

size=30000000

expect_one_copy_sent() {
  finish sender
  local sent
  sent=$(counter sender.json bytes_sent)
  ((sent > size && sent < size * 3 / 2)) || fail "the sender sent $sent bytes for a file of $size: $(<sender.json)"
}

four_receivers() {
  make_file $size
  start_switch
  receive a
  receive b
  await_output switch 'member b .* joined'
  OPTIONS=("$@")
  send original 4
  await_output switch 'sender .* joined'
  OPTIONS=("${RECEIVER_OPTIONS[@]}")
  receive c
  VERBENA_RECOVERY=${LAST_RECOVERY:-selective} receive d
  expect_copies a b c d
}

on_link() {
  OPTIONS=(--link "$1") RECEIVER_OPTIONS=(--link "$1")
  four_receivers --link "$1"
  expect_one_copy_sent
}
udp() { on_link udp; }
shm() { on_link shm; }

lossy() {
  OPTIONS=(--link udp --loss 0.5%) RECEIVER_OPTIONS=("${OPTIONS[@]}")
  four_receivers --link udp
  finish sender
  stop switch TERM
  (($(counter switch.json resends_withheld) > $(counter switch.json resends_copied))) ||
    fail 'resends went to members that did not need them'
}

# One member on shared memory and go-back-N, the others on UDP, and every kind of fault.
mixed() {
  size=3000000
  OPTIONS=(--loss 0.5% --reorder 1% --duplicate 1%) RECEIVER_OPTIONS=("${OPTIONS[@]}" --link udp)
  LAST_RECOVERY=go-back-n four_receivers --loss 0.5%
  finish sender
}

# between_hosts LOSS: the switch and one member are here, and the sender and three members on another host.
between_hosts() {
  add_far_host
  make_file $size
  SWITCH=$NEAR_ADDRESS OPTIONS=(--address "$NEAR_ADDRESS" --loss "$1")
  start_switch
  receive a
  AS_USER=("${FAR[@]}" "${AS_USER[@]}") OPTIONS=(--address "$FAR_ADDRESS")
  for name in b c d; do VERBENA_LOSS=$1 receive $name; done
  send original 4
  expect_copies a b c d
}

hosts() {
  between_hosts 0
  expect_one_copy_sent
}

lossy_hosts() {
  between_hosts 0.5%
  finish sender
}

# The same name serves again, for sizes around a chunk's, and an old file keeps its permissions.
edges() {
  start_switch
  unprivileged install -m 640 /dev/null a
  for size in 0 1 $((524288 - 16)) $((524288 - 15)); do
    make_file $size
    receive a
    send original 1
    expect_copies a
    finish sender
  done
  [[ $(stat -c %a a) == 640 ]] || fail 'the file lost its permissions'
}

slow_switch() {
  size=3000000 RECEIVER_OPTIONS=(--link udp) OPTIONS=(--link udp --rate 200Mbps)
  four_receivers --link udp
  finish sender
  stop switch TERM
  (($(counter switch.json packets_undeliverable) == 0)) || fail 'the switch dropped what its rate held back'
}

# shellcheck disable=SC2317  # called through await
has_dialled() { [[ -n $(ss -Htn state established 'dport = :4791') ]]; }

library() {
  start_switch
  run "$BUILD/tests/groups_check" || fail 'groups_check failed'

  kill -STOP "${PID[switch]}"
  start patient "$BUILD/tests/groups_check" patient
  await 'its connection' while_running patient has_dialled
  kill -CONT "${PID[switch]}"
  finish patient
}

play() { "$1"; }
in_parallel play udp shm lossy mixed slow_switch hosts lossy_hosts edges library
