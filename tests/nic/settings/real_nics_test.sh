#!/bin/bash
# What programs and peers carry over from real NICs, on a veth with an MTU of 1,500.
# shellcheck source=../../support/far_host.sh
source "$(dirname "$0")/../../support/far_host.sh"

add_far_host
ip address add 2001:db8::1/64 dev near nodad
"${FAR[@]}" ip address add 2001:db8::2/64 dev far nodad

for link in shm udp; do
  OPTIONS=(--link "$link" --address "$NEAR_ADDRESS")
  start calls "$BUILD/tests/settings_calls" '--gtest_filter=Settings.*'
  finish calls
done

# Loopback would carry packets of any size.
start server ibv_rc_pingpong -g 3 -m 4096 -s 9001 -c -e -n 3
await_port server 18515
start_far client -- ibv_rc_pingpong -g 1 -m 4096 -s 9001 -c -e -n 3 "$NEAR_ADDRESS"
finish client
finish server

has_arrived() { [[ $(unprivileged "$VERBENA" stat --json --interval 1ms) == *'"unknown_queue_pair":1,'* ]]; }
for ends in "$FAR_ADDRESS $NEAR_ADDRESS" '2001:db8::2 2001:db8::1'; do
  read -r far near <<<"$ends"
  OPTIONS=(--address "$near")
  start server ibv_rc_pingpong -g 0 -e
  await_port server 18515
  "${FAR[@]}" python3 "$SOURCE/tests/nic/settings/foreign_packet.py" "$far" "$near"
  await "the packet from $far to be accepted" has_arrived
  stop server
done

# shellcheck disable=SC2034  # run reads it
OPTIONS=(--address "$NEAR_ADDRESS")
start watcher "$BUILD/tests/settings_calls" '--gtest_filter=Interface.*'
await_output watcher 'change 0' && "${FAR[@]}" ip link set far down
await_output watcher 'change 1' && "${FAR[@]}" ip link set far up
await_output watcher 'change 2' && ip link set near down
await_output watcher 'change 3' && ip link set near up
finish watcher
