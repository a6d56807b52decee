#!/bin/bash
# ConWeave's files run with each mode that we have, and its outputs come in its formats.
source "$(dirname "$0")/../../support/sim.sh"

cat >config.txt <<'END'
TOPOLOGY_FILE topology.txt
FLOW_FILE flow.txt
QLEN_MON_FILE qlen.txt
UPLINK_MON_FILE uplink.txt
QLEN_MON_START 2.0
QLEN_MON_END 2.005
SW_MONITORING_INTERVAL 10000
FLOWGEN_START_TIME 2.0
FLOWGEN_STOP_TIME 2.005
KMAX_MAP 1 100000000000 400
KMIN_MAP 1 100000000000 100
PMAX_MAP 1 100000000000 0.2
END
printf '8 4 8\n4 5 6 7\n' >topology.txt
printf '%s 100Gbps 1000ns 0\n' '0 4' '1 4' '2 5' '3 5' '4 6' '4 7' '5 6' '5 7' >>topology.txt
printf '2\n0 2 3 500000 2.0\n1 2 3 300000 2.00001\n' >flow.txt

for mode in 0 2 6; do
  verbena sim config.txt --set "LB_MODE=$mode" --set ENABLE_IRN=1 --set ENABLE_PFC=0
  [[ $(cut -d ' ' -f 1,2,5 fct.txt | sort) == $'0 2 500000\n1 2 300000' ]] || fail "mode $mode gave: $(<fct.txt)"
done

# Where packets are lost, IRN resends far fewer than go-back-N.
sed 's/ 0$/ 0.01/' topology.txt >lossy.txt
resent() { verbena sim config.txt --set TOPOLOGY_FILE=lossy.txt --set "ENABLE_IRN=$1" | grep -oP '\d+(?= resent)'; }
irn=$(resent 1) go_back_n=$(resent 0)
((irn > 0 && 3 * irn < go_back_n)) || fail "IRN resent $irn packets, and go-back-N $go_back_n"

verbena sim config.txt
says 'time: 2005000000' qlen.txt
[[ $(head -n 4 uplink.txt | cut -d , -f 1-3 | xargs) == '2000010000,4,3 2000010000,4,4 2000010000,5,3 2000010000,5,4' ]] ||
  fail "the uplinks are: $(head -n 4 uplink.txt)"
sent=$(tail -n 4 uplink.txt | awk -F , '$2 == 4 { sum += $4 } END { print sum }')
((sent == 800 * 1048)) || fail "the uplinks of switch 4 sent $sent bytes"
