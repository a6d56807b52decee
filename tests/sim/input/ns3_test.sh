#!/bin/bash
# HPCC's files run unchanged, and give ns-3's completion times in its formats.
source "$(dirname "$0")/../../support/sim.sh"
cp -r "$SOURCE"/tests/sim/input/ns3-reference/* .

cases=(incast-16/*.config.txt websearch-64/{dcqcn,hpcc}.config.txt)
[[ -z ${VERBENA_ALL_CASES:-} ]] || cases=(*/*.config.txt)
for config in "${cases[@]}"; do
  run=${config%.config.txt}
  (cd "${config%/*}" && verbena sim "${config#*/}" >output 2>&1)
  compare-fct "$run.expected.txt" "$run.fct.txt" || fail "$config differs from ns-3"
  awk '$7 < $8 { exit 1 }' "$run.fct.txt" || fail "$config has a slowdown below 1"
done

cd incast-16
says 'TRACE_FILE, TRACE_OUTPUT_FILE, ENABLE_TRACE' output
columns() { cut -d ' ' -f 1-5 "$1" | sort; }
[[ $(columns dcqcn.fct.txt) == "$(columns dcqcn.expected.txt)" ]] || fail "addresses, ports or sizes differ"
awk '$6 + $7 < end { exit 1 } { end = $6 + $7 }' dcqcn.fct.txt || fail "flows are not in the order of their ends"
grep -Eq '^2[0-9]{9} [0-9]+ 0 1 1$' timely.pfc.txt || fail "no host was paused"
[[ $(head -n 2 dcqcn.qlen.txt) == $'time: 2000000000\n17 1 1' ]] || fail "the queue file is wrong"

# The comparison can fail.
awk '{ $7 *= 2; print }' dcqcn.fct.txt >slow.txt
refuses 'largest difference' compare-fct dcqcn.expected.txt slow.txt

# A fault stops the run before any output is touched.
cp dcqcn.fct.txt before
refuses 'cannot write missing/pfc.txt' verbena sim dcqcn.config.txt --set CC_MODE=3 --set PFC_OUTPUT_FILE=missing/pfc.txt
refuses 'also an input' verbena sim dcqcn.config.txt --set CC_MODE=3 --set PFC_OUTPUT_FILE=./flow.txt
refuses 'also another output' verbena sim dcqcn.config.txt --set PFC_OUTPUT_FILE=dcqcn.fct.txt
sed -i '5s/4000000/4x/' flow.txt
refuses "flow.txt:5: bytes: '4x'" verbena sim dcqcn.config.txt
cmp before dcqcn.fct.txt
