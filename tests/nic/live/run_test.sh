#!/bin/bash
# `verbena run` itself: statuses, signals, bad options, and the choice of link.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

# refused STATUS PATTERN ARGUMENT...
refused() {
  launch refusal unprivileged "$VERBENA" run "${@:3}"
  finish refusal "$1"
  expect_output refusal "^verbena: .*$2"
  [[ $(wc -l <refusal.log) == 1 ]] || fail "run ${*:3} printed more than a line"
}

program() {
  start status sh -c 'exit 7'
  finish status 7
  start signal sh -c 'kill -TERM $$'
  finish signal 143
  [[ $(run printf '%s|' --link 'a b' '' -- run '[x,y]') == '--link|a b||--|run|[x,y]|' ]] || fail "arguments changed"
  run sh -c 'cd / && env ibv_devices' >child.log
  expect_output child verbena0

  PATH=/usr/bin:/bin refused 127 'no-such-program: No such file' -- no-such-program
  refused 126 'Permission denied' -- /etc/passwd
  refused 2 PROGRAM
  refused 2 "--link: 'tcp' is not one of" --link tcp -- true
  refused 2 '--loss: ' --loss 200% -- true
  refused 2 '--counters: cannot write' --counters /no/such/file -- true
  refused 2 '--pcap: .* is a folder' --pcap . -- true
  refused 1 '192.0.2.1' --address 192.0.2.1 -- true
  VERBENA_DELAY=soon refused 2 'VERBENA_DELAY: ' -- true
}

# links SERVER CLIENT LINK: with these options at each end, the client's packets take that link.
links() {
  local server client
  read -ra server <<<"$1"
  read -ra client <<<"$2"
  OPTIONS=("${server[@]}")
  start server ibv_rc_pingpong -g 0 -n 50 -c
  await_port server 18515
  OPTIONS=("${client[@]}" --counters client.json)
  start client ibv_rc_pingpong -g 0 -n 50 -c 127.0.0.1
  finish client
  finish server
  (($(counter client.json "$3_packets_sent") >= 50)) || fail "'$2' to '$1' did not use $3"
}

choice() {
  links "" "" shm
  links "--link shm" "" shm
  links "--link udp" "" udp
  links "--address 127.0.0.2" "--address 127.0.0.3" shm
  links "--address 127.0.0.2 --link udp" "--address 127.0.0.3" udp
}

faults() {
  OPTIONS=(--link shm --loss 2% --reorder 2% --duplicate 2% --delay 100us)
  pair 18515 ibv_rc_pingpong -g 0 -n 100 -c -s 10000
  (($(counter client.json packets_lost_by_fault) > 0 && $(counter client.json packets_resent) > 0)) ||
    fail "nothing was lost and resent"
}

check() { "$1"; }

in_parallel check program choice faults
