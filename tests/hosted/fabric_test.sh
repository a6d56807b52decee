#!/bin/bash
# What a scenario sets acts on programs as it does on traffic.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

example() {
  NAME=$1
  cp "$SOURCE/scenarios/programs/$1.toml" .
}

# Of the queue pairs that sent data: from the first packet to the last answer.
mean_time() { awk -F , 'NR > 1 && $9 > 0 { sum += $7 - $6; n++ } END { print sum / n / 1000 }' "$NAME/queue-pairs.csv"; }

for control in dcqcn none; do
  unprivileged "$VERBENA" sim incast --out traffic --set transport.mtu=4096 --set traffic.size=8MiB \
    --set traffic.stagger=0us --set congestion.algorithm=$control >/dev/null
  example incast
  simulate 0 --set congestion.algorithm=$control
  within "the ratio to traffic with $control" "$(jq "$(mean_time) / .summary.fct_mean_us" traffic/summary.json)" 0.97 1.03
  holds '.summary.packets_lost == 0 and .summary.pauses > 0'
done

example melo
simulate 0
within 'the rate with selective recovery' "$(figure 2-0 4)" 33 37
holds '.counters.selective_naks_sent > 100'
simulate 0 --set variant=go-back-n
within 'the rate with go-back-N' "$(figure 2-0 4)" 1 22

example star
simulate 0
within 'stateless messages a microsecond' "$(figure 2-1 5)" 5 10
holds '.counters.stateless_packets >= 10000'
simulate 0 --set variant=stateful
within 'stateful messages a microsecond' "$(figure 2-1 5)" 0.3 1.1
holds '.summary.context_misses > 5000'

example cast
simulate 0
digest=$(grep -Eo '[0-9a-f]{128}' cast/programs/2-1.out)
for host in 2 3 4; do prints "3-$host" "$digest"; done

# It starts to write a second after it has connected.
writes='ib_write_bw --report_gbits -n 300 -N -u 8'
# Traffic from the sender's own host shares its port, unless the program's priority is strict.
for priority in 3:45:53 0:97:99; do
  IFS=: read -r number least most <<<"$priority"
  scenario "shared-$number" 'congestion.algorithm = "none"' \
    'traffic = [{ kind = "flow", source = 15, destination = 14, size = "100MB", start = "1100ms" }]'
  across "$writes"
  echo "priority = $number" >>"$NAME.toml"
  simulate 0
  within "the rate at priority $number" "$(figure 2-15 4)" "$least" "$most"
done

# The sender's link is down for 3 ms of the transfer.
scenario outage 'failure = [{ a = 15, b = 23, time = "1101ms", repair = "1104ms" }]'
across "$writes"
simulate 0
holds '.packets.lost_to_failures > 0 and .summary.timeouts > 0'

for control in hpcc dctcp rccc; do
  scenario $control "congestion.algorithm = '$control'"
  across "$writes"
  simulate 0
  within "the rate with $control" "$(figure 2-15 4)" 85 98.2
done

scenario loopback
program 0 "$writes -R & sleep 0.1; $writes -R localhost; wait"
simulate 0
holds '.counters.requests_completed >= 300 and .summary.peak_queue_bytes == 0'
