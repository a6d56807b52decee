#!/bin/bash
# What `verbena cast` and `verbena switch` do when an end dies or stops, or the input is bad.
# shellcheck source=tests/tools/cast/cast.sh
source "$(dirname "$0")/cast.sh"

# The sender reads a pipe, so that the transfer stands in the middle until feed_rest.
start_half_way() {
  OPTIONS=(--link udp)
  make_file 12000000
  mkfifo pipe
  unprivileged tee a <<<old >/dev/null
  start_switch --timeout 2s
  receive a
  receive b
  send pipe 2 "$@"
  exec {feed}<>pipe
  timeout "$TIME_LIMIT" head -c 6000000 original >&"$feed"
}

feed_rest() {
  launch feeder exec dd if=original of="/dev/fd/$feed" bs=1000000 skip=6
  exec {feed}>&-
}

expect_no_harm() {
  [[ $(<a) == old && ! -e b && -z $(find . -name '.verbena*') ]] || fail 'a failed transfer changed the folder'
}

killed_receiver() {
  start_half_way
  stop b
  feed_rest
  expect_failure sender 'member b at 127.0.0.1 failed: its connection to the switch broke'
  expect_failure a 'the sender .* failed: member b'
  expect_no_harm
}

stopped_receiver() {
  start_half_way --keep-going
  kill -STOP "${PID[b]}"
  feed_rest
  expect_failure sender 'lost member b at 127.0.0.1: its NIC answered nothing for 2'
  expect_copies a
  kill -CONT "${PID[b]}"
  expect_failure b 'the switch expelled this member'
}

killed_switch() {
  start_half_way
  stop switch
  feed_rest
  for name in sender a b; do expect_failure $name 'the switch at 127.0.0.1:4791 has gone'; done
  expect_no_harm
  start_switch
}

stopped_switch() {
  start_half_way
  kill -STOP "${PID[switch]}"
  feed_rest
  for name in sender a b; do expect_failure $name 'the switch at 127.0.0.1:4791 (has answered nothing|answers no)'; done
  expect_no_harm
}

killed_sender() {
  start_half_way
  stop sender
  for name in a b; do expect_failure $name 'the sender .* failed: its connection to the switch broke'; done
  expect_no_harm
}

full_disk() {
  make_file 6000000
  mkdir small
  mount -t tmpfs -o size=1m,mode=777 none small
  start_switch
  start a "$VERBENA" cast receive small/a --switch $SWITCH --group test
  send original 1
  for name in a sender; do expect_failure $name 'small/a: No space left'; done
  [[ -z $(ls -A small) ]] || fail 'a partial file is left'
}

wrong_digest() {
  unprivileged tee a <<<old >/dev/null
  start_switch
  receive a
  run "$BUILD/tests/groups_check" wrong-digest || fail 'the sender did not hear of it'
  expect_failure a "the digest of what arrived is not the sender's"
  expect_no_harm
}

secret() {
  make_file 1000
  echo sesame >secret
  start_switch --secret-file secret
  receive none
  VERBENA_SECRET=sesamf receive wrong
  expect_failure none 'admits only those who know its secret'
  expect_failure wrong 'the secret is wrong'
  VERBENA_SECRET=sesame receive a
  send original 1 --secret-file secret
  expect_copies a
}

bad_input() {
  make_file 1000
  receive early --port 4792
  start_switch --max-members 1
  launch second unprivileged "$VERBENA" switch
  expect_failure second 'TCP port 4791 of 127.0.0.1 is in use'
  launch bare unprivileged "$VERBENA" cast receive a --switch $SWITCH --group test --device none
  expect_failure bare 'no RDMA device'
  send missing 1
  expect_failure sender 'cannot read missing: No such file'
  send original 0
  expect_failure sender '--members'
  start a "$VERBENA" cast receive missing/a --switch $SWITCH --group test
  expect_failure a 'cannot write .*missing/a: No such file'
  receive a --wait 10ms
  expect_failure a 'no sender of group test admitted this member'
  send original 2 --wait 10ms
  expect_failure sender 'only 0 of 2 members joined'
  expect_failure early 'nothing listens there'
}

play() { "$1"; }
in_parallel play killed_receiver stopped_receiver killed_switch stopped_switch killed_sender full_disk \
  wrong_digest secret bad_input
