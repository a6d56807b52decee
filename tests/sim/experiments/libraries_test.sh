#!/bin/bash
# The experiments on channels, credits and multicast show what the defaults give, and how it compares.
source "$(dirname "$0")/../../support/sim.sh"

verbena reproduce avatar --quick --out out >avatar.txt
holds out/avatar.json '.figures | .small_time_vs_native <= 0.55 and .small_time_growth <= 2 and .jain_index >= 0.99'
# Whatever the flows, the small message waits behind a quota of at most 128 KiB.
awk -F , 'NR == 1 { for (i = 1; i <= NF; ++i) column[$i] = i }
  $1 == "channels" && $column["mix2_latency_p50_us"] < 17 { ++quick } END { exit quick != 6 }' out/avatar-runs-small.csv ||
  fail 'a small message waited too long'
holds out/avatar.json '.figures | .throughput_1024_vs_16 >= 0.9 and .throughput_1024_vs_16_native <= 0.5'
says "why: the library's CPU time is not simulated" avatar.txt
says 'with host.context_cache = 300; the defaults give' avatar.txt

verbena reproduce rhyr --quick --out out >rhyr.txt
holds out/rhyr.json '.figures | .miss_rate < 0.05 and .miss_rate_no_control > 0.9 and .throughput_gain > 1.3'
holds out/rhyr.json '.figures.light_load_throughput > 0.95'
says 'only by its abstract' rhyr.txt

verbena reproduce multicast --quick --out out >multicast.txt
holds out/multicast.json '.figures | .time_64_vs_one_unicast < 1.05 and .unicast_time_64_vs_one_unicast > 50'
holds out/multicast.json '.figures["time_loss_0.1pct_vs_lossless"] < 1.5'
says 'nothing to compare' multicast.txt
