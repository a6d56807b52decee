#!/bin/bash
# ECN as RoCEv2 has it: nftables marks what says that it may be marked, and tshark reads the wire.
# shellcheck source=../../support/far_host.sh
source "$(dirname "$0")/../../support/far_host.sh"

add_far_host gso_max_segs 1
# Linux lets only root's nftables rules change a packet.
can_mark() { ((EUID == 0)); }
! can_mark || nft -f - <<'RULES'
table ip marking {
  chain in {
    type filter hook input priority 0
    udp dport 4791 ip ecn ect0 ip ecn set ce
  }
}
RULES
launch sniffer exec python3 "$SOURCE/tests/nic/link/sniff.py" near wire.pcap
await_output sniffer listening

# across PORT TRAFFIC_CLASS OPTION...: the client writes from the other namespace.
across() {
  local program=(ib_write_bw -F -n 20 -s 8192 -p "$1" --tclass "$2")
  # shellcheck disable=SC2034  # start reads it
  OPTIONS=(--address "$NEAR_ADDRESS" --counters "server$1.json" "${@:3}")
  start "server$1" "${program[@]}"
  await_port "server$1" "$1"
  start_far "client$1" --counters "client$1.json" "${@:3}" -- "${program[@]}" "$NEAR_ADDRESS"
  finish "client$1"
  finish "server$1"
}
across 7001 32
# Two ends with go-back-N say no hello, so each takes the other for a foreign NIC.
across 7002 64 --recovery go-back-n --congestion dcqcn
across 7003 98 --congestion none
stop sniffer TERM

tshark -n -r wire.pcap --disable-protocol rpcordma -Y 'udp.dstport == 4791 && !icmp' -T fields \
  -e infiniband.bth.opcode -e ip.dsfield.dscp -e ip.dsfield.ecn -e udp.length 2>tshark.log | sort -u >seen
expect() { grep -Pq "^$1\t$2\t$3\t${4:-}" seen || fail "no packet has opcode $1, DSCP $2 and ECN $3: $(<seen)"; }
write_middle=7 cnp=129
expect $write_middle 8 2
expect $write_middle 16 2
expect $write_middle 24 0
if can_mark; then
  for port in 7001 7002; do
    (($(counter "server$port.json" cnps_sent) > 0 && $(counter "client$port.json" cnps_received) > 0)) ||
      fail "no CNP on port $port"
  done
  (($(counter server7003.json cnps_sent) == 0)) || fail "packets without a control were marked"
  # A CNP has a base header, 16 reserved bytes and the ICRC.
  expect $cnp 8 0 40
  expect $cnp 16 0 40
else
  echo 'skipped the answers to marks: only root can mark'
fi

status=0
run() { "$VERBENA" run "$@" 2>refusal.log; }
run --congestion hpcc -- true || status=$?
((status == 2)) || fail "hpcc gave status $status"
expect_output refusal 'simulated fabric'
