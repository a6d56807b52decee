# shellcheck shell=bash
# What the live tests of multicast share. The files in the test's folder belong to the unprivileged user.
# shellcheck source=tests/support/far_host.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../support/far_host.sh"

SWITCH=127.0.0.1

make_file() { head -c "$1" /dev/urandom >original; }

# shellcheck disable=SC2120
start_switch() {
  launch switch unprivileged "$VERBENA" switch --counters switch.json "${OPTIONS[@]}" "$@"
  await_output switch listening
}

# receive NAME [OPTION...]: into the file NAME.
receive() { start "$1" "$VERBENA" cast receive "$1" --switch "$SWITCH" --group test --name "$1" "${@:2}"; }

# send FILE MEMBERS [OPTION...]
send() {
  VERBENA_COUNTERS=sender.json start sender "$VERBENA" cast send "$1" --switch "$SWITCH" --group test --members "${@:2}"
}

expect_copies() {
  local name digest
  digest=$(b2sum <original)
  for name in "$@"; do
    finish "$name"
    cmp original "$name" || fail "$name is not the file that was sent"
    expect_output "$name" "^${digest%% *}  $name\$"
  done
}

# expect_failure NAME PATTERN
expect_failure() {
  finish "$1" failure
  expect_output "$1" "$2"
}
