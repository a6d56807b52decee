#!/bin/bash
# The experiments give their figures from their scenarios, which a user can edit.
source "$(dirname "$0")/../../support/sim.sh"

# A tail needs thousands of flows, and they would take too long here, so only its arithmetic is checked.
cp -rL "$VERBENA_BUILD/share/verbena/scenarios" edited
sed -i 's/^traffic.count = 1000/traffic.count = 100/' edited/melo/load.toml
verbena reproduce melo --quick --scenarios edited --out out
gain=$(awk -F , '$1 == "go-back-n" { base[$2] = $3 } $1 == "selective" { print base[$2] / $3 }' out/melo-p99-fct.csv |
  sort -g | head -n 1)
holds out/melo.json "(.figures.p99_fct_gain_min - $gain | fabs) < 0.001"
holds out/melo.json '.figures["selective_goodput_loss_0.1pct"] >= 0.995'
holds out/melo.json '.figures.selective_goodput_loss_1pct >= 0.98'
holds out/melo.json '.figures["go_back_n_goodput_loss_0.1pct_short_timers"] | . >= 0.85 and . <= 0.96'
holds out/melo.json '.figures.go_back_n_goodput_loss_1pct_short_timers | . >= 0.33 and . <= 0.6'
holds out/melo.json '.figures.bytes_per_connection <= 23'
says '<td>p99_fct_gain_min</td>' out/melo.html

verbena reproduce star --quick --out out
holds out/star.json '.figures | .stateful_peak_mops >= 19 and .stateful_peak_mops <= 26'
holds out/star.json '.figures | .write_gain_2440 >= 80 and .write_gain_2440_paper_framing >= 150 and .rpc_gain_760 >= 3.2'
holds out/star.json '.figures.auto_worst_vs_best >= 0.9'

# Twice the PCIe latency halves the rate of a NIC that always misses. A figure whose runs are gone is left out.
sed -i 's/^pcie_latency = .*/pcie_latency = "2us"/; $a sweep.variant = ["stateful"]' edited/star/*.toml
verbena reproduce star --quick --scenarios edited --out slow 2>errors
holds slow/star.json ".figures.stateful_mops_2440 / $(jq .figures.stateful_mops_2440 out/star.json) | . > 0.45 and . < 0.55"
holds slow/star.json '.figures | has("write_gain_2440") | not'
says 'write_gain_2440 was not computed' errors

refuses "there is no experiment 'mello'" verbena reproduce mello --out out
