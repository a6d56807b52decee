#!/bin/bash
# A stored sweep loses nothing when it is run again, and scripts find every key and column that it had.
source "$(dirname "$0")/../../support/sim.sh"
old=$SOURCE/tests/sim/stored/format-1
cp -r "$old"/* .

verbena sweep every-key.toml --out sweep --details
for run in "$old"/sweep/runs/*; do diff -r "$run" "sweep/runs/${run##*/}"; done
old_run=$old/sweep/$(jq -r '.points[0].run' "$old/sweep/sweep.json")
new_run=sweep/$(jq -r '.points[0].run' sweep/sweep.json)

# keeps WHAT OLD NEW: each line of the file OLD is in NEW.
keeps() {
  local lost
  lost=$(comm -23 <(sort -u "$2") <(sort -u "$3"))
  [[ -z $lost ]] || fail "$1 lost: $lost"
}
# A checksum's key names its algorithm.
keys() { jq -r 'del(.scenario.reads[]?.fnv1a) | paths | map(strings) | join(".")' "$1"; }
columns() { head -n 1 "$1" | tr , '\n'; }

keeps summary.json <(keys "$old_run/summary.json") <(keys "$new_run/summary.json")
keeps sweep.json <(keys "$old/sweep/sweep.json") <(keys sweep/sweep.json)
keeps sweep.csv <(columns "$old/sweep/sweep.csv") <(columns sweep/sweep.csv)
for table in run/*.csv; do
  [[ $(head -n 1 "$new_run/${table#run/}") == "$(head -n 1 "$table")"* ]] || fail "the columns of ${table#run/} have moved"
done
holds "$new_run/summary.json" ".format == 1 and .outcomes == $(jq -c .outcomes "$old_run/summary.json")"
