#!/bin/bash
# verbena perf. What depends on the machine's speed is left to scripts/bench.
# shellcheck source=../../support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

# begin 'SERVER OPTIONS' SENDER-OPTIONS...
begin() {
  echo "${OPTIONS[*]} serve $1, send ${*:2}"
  # shellcheck disable=SC2086
  start server "$VERBENA" perf serve --json server.json $1
  await_output server listening
  start client "$VERBENA" perf send 127.0.0.1 --json client.json "${@:2}"
}

perf() {
  begin "$@"
  finish client
  finish server
}

expect() { jq -e "$2" "$1.json" >/dev/null || fail "$1.json does not have $2: $(cat "$1.json")"; }

for link in shm udp; do
  OPTIONS=(--link "$link" --loss 1%)
  perf '' --channels 1024 --size 4KiB --seconds 0.5 --threads 2 --verify
  expect client '.queue_pairs == 1 and .channels == 1024 and .p99_us >= .p50_us'
  expect server '.verified and .messages >= 1024'
done

OPTIONS=()
for mode in queue-pairs:6 locked:1 channels:1; do
  perf --read --mode "${mode%:*}" --mix channels=4,size=100 --mix channels=2,size=300KB,priority=1 --depth 3 \
    --threads 3 --seconds 0.2 --verify
  expect client ".queue_pairs == ${mode#*:} and (.mixes | length) == 2"
  expect server '.verified and .messages >= 18'

  begin '' --mode "${mode%:*}" --size 20000 --corrupt
  finish client 1
  finish server 1
  expect_output client 'message 0 of channel 0 is wrong at byte 19999'
  expect_output server 'wrong at byte 19999'
done

load=(--channels 64 --size 16KiB --depth 8 --seconds 0.3)
perf '--credits on --cache 262144 --work 50us' "${load[@]}"
expect server '.peak_unhandled_bytes <= 262144 and .messages >= 512'
perf '--credits off --cache 262144 --work 1ms' "${load[@]}"
expect server '.peak_unhandled_bytes >= 2 * 262144'

for victim in client:server server:client; do
  begin '' --size 1MiB --seconds 50
  await_output server 'serving'
  stop "${victim%:*}"
  finish "${victim#*:}" 1
  expect_output "${victim#*:}" 'lost the connection to 127.0.0.1'
done

refused() {
  if unprivileged "$VERBENA" perf "${@:2}" >usage.log 2>&1; then fail "perf ${*:2} was not refused"; fi
  expect_output usage "$1"
}
refused "--size: '1GiB' is more than the limit" send 127.0.0.1 --size 1GiB
refused '--mix: colour' send 127.0.0.1 --mix colour=red
refused '--seconds' send 127.0.0.1 --seconds 0
refused "--credits: 'yes'" serve --credits yes
refused 'cannot write missing/out.json' serve --json missing/out.json

# One deep channel among many shallow ones.
perf '' --mix channels=30000,size=8 --mix channels=1,size=8,depth=100000 --seconds 0.1
expect client '.channels == 30001'

# No room for the stacks of all threads. A sanitizer needs more address space than this.
if [[ ${AS_USER[*]} != *san.so* ]]; then
  start server "$VERBENA" perf serve
  await_output server listening
  start client prlimit --stack=1000000000 --as=8000000000 "$VERBENA" perf send 127.0.0.1 --threads 32 --channels 32
  finish client 1
  expect_output client 'thread'
fi
