#!/bin/bash
# Channels (SENDs) and rping (READs and WRITEs) check every byte in each RC mode, while the fault options and
# nftables spoil the path. Memory must be flat once the first quarter of the time has passed.
# shellcheck source=../../support/far_host.sh
source "$(dirname "$0")/../../support/far_host.sh"

seconds=$1
[[ $seconds =~ ^[0-9]+$ && $seconds -ge 40 ]] || fail "'$seconds' is not a number of seconds from 40 up"
TIME_LIMIT=$((seconds + 60))
FAULTS=(--loss 0.5% --reorder 1% --duplicate 1% --delay 500us --rate 100Mbps)
add_far_host
nft -f - <<'RULES'
table inet faults {
  chain in { type filter hook input priority 0; udp dport 4791 numgen random mod 200 == 0 counter drop; }
  chain out { type filter hook output priority 0; udp dport 4791 numgen random mod 200 == 0 counter drop; }
  chain cut { type filter hook input priority 1; }
}
RULES

# serve_and_drive NAME PORT SERVER_OPTION...
serve_and_drive() {
  local perf=("$VERBENA" perf) rping=(stdbuf -oL rping -a "$NEAR_ADDRESS" -p $(($2 + 1)) -V -S 30000)
  # shellcheck disable=SC2034  # start reads it.
  OPTIONS=(--address "$NEAR_ADDRESS" "${FAULTS[@]}" "${@:3}")
  start "$1-serve" "${perf[@]}" serve --port "$2"
  start "$1-pong" "${rping[@]}" -s
  sleep 2
  start_far "$1-send" "${FAULTS[@]}" --counters "$1.json" -- "${perf[@]}" send "$NEAR_ADDRESS" --port "$2" --verify \
    --seconds "$seconds" --mix channels=32,size=300 --mix channels=4,size=100KiB --json "$1-perf.json"
  start_far "$1-ping" "${FAULTS[@]}" -- "${rping[@]}" -c
}

resident_kib() { awk '/^RssAnon/ { print $2 }' "/proc/${PID[$1]}/status"; }

# Until the time given, cuts the path for 150 ms every five seconds.
cut_until() {
  while ((SECONDS < $1)); do
    nft add rule inet faults cut udp dport 4791 drop
    sleep 0.15
    nft flush chain inet faults cut
    sleep 4.85
    for name in "${!PID[@]}"; do running "$name" || fail "$name ended too soon"; done
  done
}

modes=(selective go-back-n stateless)
began=$SECONDS
serve_and_drive selective 7000
serve_and_drive go-back-n 7010 --recovery go-back-n
serve_and_drive stateless 7020 --stateless on

declare -A settled=()
cut_until $((SECONDS + seconds / 4))
for name in "${!PID[@]}"; do settled[$name]=$(resident_kib "$name"); done
cut_until $((began + seconds - 8))
for name in $(printf '%s\n' "${!PID[@]}" | grep -v '^far$' | sort); do
  last=$(resident_kib "$name")
  echo "$name: ${settled[$name]} KiB, then $last KiB"
  ((last <= settled[$name] * 11 / 10 + 512)) || fail "the memory of $name grew"
done

for mode in "${modes[@]}"; do
  finish "$mode-send"
  finish "$mode-serve"
  running "$mode-ping" || fail "rping stopped in mode $mode"
  (($(counter "$mode.json" packets_resent) > 0)) || fail "no fault hit mode $mode"
  echo "$mode: $(jq .bytes "$mode-perf.json") bytes checked, $(counter "$mode.json" packets_resent) packets resent"
done
nft list table inet faults | grep -o 'counter packets [0-9]*' | sed 's/counter packets/nftables dropped/'
