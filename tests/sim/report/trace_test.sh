#!/bin/bash
# Traces, captures, and runs that do not fit in memory.
source "$(dirname "$0")/../../support/sim.sh"

# Hosts are 0 to 16, and the switch is 17.
incast=(verbena sim incast --set traffic.size=100KB --set switch.buffer=1MB --set switch.ecn_min=10KB --set switch.ecn_max=20KB)
"${incast[@]}" --set 'trace.flows=[1, "3-4"]' --set 'trace.ports=["17->0", "17:2", 5]' --set trace.interval=2us \
  --out traced --pcap link.pcap --pcap-link 17-1
distinct() { tail -n +2 "$1" | cut -d , -f "$2" | sort -u | xargs; }
[[ $(distinct traced/trace-flows.csv 2) == '1 3 4' ]] || fail "other flows were traced"
[[ $(distinct traced/trace-ports.csv 2-4) == '17,0,0 17,2,2 5,0,17' ]] || fail "other ports were traced"

tshark -r link.pcap -T fields -E separator=, -e frame.time_epoch -e infiniband.bth.opcode -e macc.opcode >frames
sort -c -s -t , -k 1,1g frames
[[ $(grep -c ',[678],$' frames) == 100 && $(grep -c ',17,$' frames) == 100 ]] || fail "WRITEs or ACKs are missing"
says 0x0101 frames

# A run without traces gives the same flows, and leaves none of the last run's.
cp traced/flows.csv before.csv
"${incast[@]}" --out traced
cmp before.csv traced/flows.csv
[[ ! -e traced/trace-flows.csv && ! -e traced/trace-ports.csv ]] || fail "an old trace was left"

refuses 'numbered from 1' "${incast[@]}" --set trace.flows=0
refuses "no port '17->20'" "${incast[@]}" --set 'trace.ports=17->20'
refuses 'no link joins nodes 1 and 2' "${incast[@]}" --pcap other.pcap --pcap-link 1-2
exits 2 "${incast[@]}" --pcap-link 17-1

cat >large.toml <<'END'
format = 1
topology = { kind = "fat-tree", k = 16 }
traffic = [{ kind = "all-to-all", size = "1MB" }]
END
verbena sim incast --check >checked
says 'MB of memory' checked
in_200_mb() (ulimit -d 200000 && "$@")
# The sanitizers cannot start under such a limit.
in_200_mb verbena --version || exit 0
refuses 'GB of memory, for 1047552 flows' in_200_mb verbena sim large.toml --check
exits 2 in_200_mb verbena sim large.toml --check
# Flows that pile up show only in the run.
sed -i 's/kind = "all-to-all"/kind = "poisson", load = "10000%", count = 200000/' large.toml
sed -i 's/"1MB"/"10KB"/' large.toml
refuses 'connections open' in_200_mb verbena sim large.toml
