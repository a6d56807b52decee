#!/bin/bash
# verbena sim on the scenarios that ship.
source "$(dirname "$0")/../../support/sim.sh"

for scenario in "$VERBENA_BUILD"/share/verbena/scenarios/{,*/}*.toml; do verbena sim --check "$scenario"; done
for example in incast all-reduce link-failure rpc; do
  verbena sim "$example" --out "$example"
  holds "$example/summary.json" '.warnings == [] and .summary.packets_sent > 0'
done

# The same input and seed give the same bytes, and another seed does not.
for run in one:7 two:7 other:8; do
  verbena sim websearch --set traffic.count=40 --set "seed=${run#*:}" --out "${run%:*}"
done
diff -r one two
if cmp -s one/flows.csv other/flows.csv; then fail "the seed changes nothing"; fi
holds one/summary.json '.format == 1 and .seed == 7 and .summary.flows == 40 and (.version | length > 0)'
holds one/summary.json '(.scenario.text | contains("leaf-spine")) and .scenario.settings[0] == "traffic.count=40"'
read -r file sum < <(jq -r '.scenario.reads[0] | "\(.file) \(.blake2b)"' one/summary.json)
b2sum --check <<<"$sum  $file"
mean=$(awk -F , 'NR > 1 { sum += $9 } END { printf "%.6f", sum / (NR - 1) / 1000 }' one/flows.csv)
holds one/summary.json "(.summary.fct_mean_us - $mean | fabs) < 0.001"

verbena sim incast --set stop_time=1ms --out stopped 2>errors
says '16 of 16 flows did not finish: each was still running at the stop time' errors
holds stopped/summary.json '.outcomes == {"stopped": 16} and .summary.fct_max_us == 1000 and .partial == false'
holds stopped/summary.json '.lower_bounds | index("fct_mean_us") and index("slowdown_p50")'

verbena sim incast --set traffic.size=1KB --set warm_up=10us --out warm
holds warm/summary.json '.summary.flows == 16 and .summary.flows_in_warm_up == 10'

# Ctrl-C ends a run that would take hours, and keeps what there is.
interrupted verbena sim incast --set traffic.size=1TB --out partial 2>errors
says 'These results are partial' errors
says 'These results are partial' partial/report.html
holds partial/summary.json '.partial and .summary.packets_sent > 0'

cp -r one before
refuses "transport.mtu = 0: the MTU must be" verbena sim websearch --set transport.mtu=0 --out one
refuses 'cannot write one/report.html' short_of_space verbena sim incast --set traffic.size=1KB --out one
exits 1 short_of_space verbena sim incast --set traffic.size=1KB --out one
diff -r one before
refuses 'cannot make the folder' verbena sim incast --out one/flows.csv
refuses 'name is empty' verbena sim incast --out ''
refuses 'cannot read nothing.toml' verbena sim nothing.toml

# Only a terminal gets a progress bar.
script -qec 'verbena sim incast' /dev/null >terminal
says 'sim [' terminal
verbena sim incast >/dev/null 2>errors
[[ ! -s errors ]] || fail "a pipe got: $(cat errors)"

# Five switches in a ring, each with a host that sends two hops clockwise.
{
  echo 'format = 1
switch.buffer = "1MB"
congestion.algorithm = "none"
transport.timeout = 0
[topology]
kind = "explicit"
nodes = 10
switches = "5-9"'
  for host in 0 1 2 3 4; do
    printf '[[topology.links]]\na = %d\nb = [%d, %d]\n' $((host + 5)) "$host" $(((host + 1) % 5 + 5))
    printf '[[traffic]]\nkind = "flow"\nsource = %d\ndestination = %d\nsize = "10MB"\n' "$host" $(((host + 2) % 5))
  done
} >ring.toml
exits 3 verbena sim ring.toml --out ring 2>errors
says 'PFC deadlock' errors
says 'PFC deadlock' ring/report.html
holds ring/summary.json '(.deadlock.switches | sort) == [5, 6, 7, 8, 9] and .outcomes == {"deadlocked": 5}'
exits 3 verbena sweep ring.toml --seeds 2 --out rings
holds rings/sweep.json '[.points[].flows_failed] == [5, 5]'
holds ring/summary.json '(.summary | has("fct_mean_us") | not) and (.endless | index("fct_mean_us"))'
holds rings/sweep.json '.points[0] | .fct_mean_us == null and (.endless | contains("fct_mean_us"))'
says 'endless: flows failed' rings/figures/slowdown_mean.svg
