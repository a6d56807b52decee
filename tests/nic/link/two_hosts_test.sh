#!/bin/bash
# RoCEv2 between two network namespaces, judged by tshark and Scapy: on the wire, and in our own captures.
# shellcheck source=../../support/far_host.sh
source "$(dirname "$0")/../../support/far_host.sh"

# With room for one segment the kernel takes our runs apart, as it does for a real interface.
add_far_host gso_max_segs 1
ip address add 2001:db8::1/64 dev near nodad
"${FAR[@]}" ip address add 2001:db8::2/64 dev far nodad

# across NEAR FAR PORT PROGRAM...: the server is here, and the client in the other namespace.
across() {
  OPTIONS=(--address "$1" --counters "$3.json" --pcap "$3.pcap")
  start "server$3" "${@:4}" -p "$3"
  await_port "server$3" "$3"
  start_far "client$3" --address "$2" -- "${@:4}" -p "$3" 192.0.2.1
}

launch sniffer exec python3 "$SOURCE/tests/nic/link/sniff.py" near wire.pcap
await_output sniffer listening
across 192.0.2.1 192.0.2.2 7001 ibv_rc_pingpong -g 0 -c -e -n 3 -s 9001
across 2001:db8::1 2001:db8::2 7002 ibv_rc_pingpong -g 0 -c -e -n 3 -s 9001
across 192.0.2.1 192.0.2.2 7003 ibv_ud_pingpong -g 0 -c -e -n 3 -s 99
across 192.0.2.1 192.0.2.2 7004 ibv_uc_pingpong -g 0 -c -e -n 3 -s 3000
across 192.0.2.1 192.0.2.2 7005 ib_atomic_lat -F -n 5
for port in {7001..7005}; do
  finish "client$port"
  finish "server$port"
  (($(counter "$port.json" icrc_errors) == 0 && $(counter "$port.json" udp_packets_sent) > 0)) || fail "port $port"
done

# rping brings in connection management, READ and WRITE.
OPTIONS=(--address 192.0.2.1 --pcap rping.pcap)
start rping rping -s -a 192.0.2.1 -V -C 3 -S 5000
is_listening() { unprivileged "$VERBENA" stat --interval 1ms | grep 'listens on' >/dev/null; }
await "rping to listen" is_listening
start_far pinger -- rping -c -a 192.0.2.1 -V -C 3 -S 5000
finish pinger
finish rping
stop sniffer TERM

# Without --address, the other host gets nothing in, though the port is bound at our address.
OPTIONS=(--link udp --counters closed.json)
start closed ibv_rc_pingpong -g 0 -e -n 1 -p 7006
await_port closed 7006
"${FAR[@]}" bash -c 'echo from afar >/dev/udp/192.0.2.1/4791'
echo from here >/dev/udp/192.0.2.1/4791
# shellcheck disable=SC2034  # run reads it
OPTIONS=(--link udp)
run ibv_rc_pingpong -g 0 -e -n 1 -p 7006 127.0.0.1 >/dev/null
finish closed
(($(counter closed.json undecodable_packets) == 1)) || fail "only this host's datagram should have come"

mergecap -F pcap -a -w all.pcap ./*.pcap
launch scapy /usr/bin/python3 "$SOURCE/tests/nic/link/check_capture.py" all.pcap
# Our payloads are not RPC, whatever tshark's heuristics make of them.
tshark -n -r all.pcap --disable-protocol rpcordma -o udp.check_checksum:FALSE -Y 'udp.dstport == 4791 && !icmp' \
  -T fields -e infiniband.bth.opcode -e _ws.malformed -e _ws.col.Info >decoded 2>tshark.log
! grep -i malformed decoded || fail "tshark finds malformed packets"
for opcode in 0 1 2 4 6 7 8 12 13 14 15 17 18 20 32 33 34 100; do
  grep -q "^$opcode\s" decoded || fail "no packet has opcode $opcode"
done
grep -q ConnectRequest decoded || fail "tshark finds no connection request"
finish scapy
read -r packets identification < <(tail -n 1 scapy.log)
((packets >= $(wc -l <decoded))) || fail "Scapy checked only $packets packets"
((identification > 1)) || fail "no run was segmented"
