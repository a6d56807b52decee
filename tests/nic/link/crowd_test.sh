#!/bin/bash
# Eight processes share one address's port and check their data, with small buffers and Ethernet's MTU.
# Half of them have no offload. The pairs end at different times, so the kernel moves the others' sockets.
# shellcheck source=../../support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

ip link set lo mtu 1500
offloads=(on off)

# start_end NAME PAIR OFFLOAD [SERVER]
start_end() {
  OPTIONS=(--link udp --socket-buffer 208KiB --offload "${offloads[$3]}" --counters "$1$2.json")
  start "$1$2" ibv_rc_pingpong -g 0 -c -e -s 300000 -n $((2 + 3 * $2)) -p $((7000 + $2)) "${@:4}"
}

for pair in {0..3}; do start_end server "$pair" $((pair % 2)); done
for pair in {0..3}; do
  await_port "server$pair" $((7000 + pair))
  start_end client "$pair" $((pair / 2)) 127.0.0.1
done
for name in {client,server}{0..3}; do
  finish "$name"
  ! grep -q 'invalid data' "$name.log" || fail "$name got wrong bytes"
  (($(counter "$name.json" icrc_errors) == 0 && $(counter "$name.json" udp_packets_sent) > 500)) || fail "$name"
done
