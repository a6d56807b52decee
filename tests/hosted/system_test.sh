#!/bin/bash
# Clocks, signals, processes and sockets in virtual time.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

launch listener python3 -c 'import socket; s = socket.create_server(("127.0.0.1", 7777)); s.accept(); print("reached")'
await_port listener 7777

for check in clocks timers signals processes sockets isolation spins; do
  scenario $check
  program 0-1 "hosted_checks $check"
  simulate 0
  prints 1-0 '^right$'
  prints 1-1 '^right$'
done
warns 'A loop of program 1 \(hosted_checks\) on host0 counts while it waits'
running listener || fail 'a program reached the real network'

scenario shell
# shellcheck disable=SC2016
program 2,5 'echo {host} $(hostname) $(ssh -x host9 hostname) $(date +%s); sleep 100 & ! ssh host16 true' 'start = "1s"'
simulate 0
prints 1-5 '^5 host5 host9 1735689601$'
holds '.summary.end_time_us < 1100000'

scenario unchecked
program 0 'touch ran'
unprivileged "$VERBENA" sim unchecked.toml --check
[[ ! -e ran ]] || fail '--check ran a command'

scenario routes
program 1 'echo 11.0.2.1 11.0.1.1 127.0.0.9 192.0.2.1 | xargs -n 1 ip route get; wc -c /proc/net/if_inet6'
simulate 0
prints 1-1 '^11.0.2.1 dev eth0 src 11.0.1.1'
prints 1-1 '^local 11.0.1.1 dev lo src 11.0.1.1'
prints 1-1 '^local 127.0.0.9 dev lo src 127.0.0.1'
prints 1-1 'Network is unreachable'
prints 1-1 '^0 /proc/net/if_inet6'
