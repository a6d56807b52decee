#!/usr/bin/python3
"""check_capture.py FILE...: fails unless each RoCEv2 packet's ICRC is what independent code computes.

Scapy knows the ICRC over IPv4. For IPv6 it is computed here, from the specification's annex.
It prints the number of packets and the largest IPv4 identification.
"""

import sys
import zlib

from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.utils import RawPcapReader

ETHERNET, IPV6_HEADER = 14, 40


def ipv6_icrc(frame):
    masked = bytearray(frame[ETHERNET:-4])
    masked[0] |= 0x0f
    for offset in (1, 2, 3, 7, IPV6_HEADER + 6, IPV6_HEADER + 7, IPV6_HEADER + 8 + 4):
        masked[offset] = 0xff
    return zlib.crc32(b"\xff" * 8 + masked).to_bytes(4, "little")


def scapy_icrc(packet):
    packet[BTH].icrc = None
    return bytes(packet)[-4:]


def main():
    count = largest_identification = 0
    for path in sys.argv[1:]:
        for number, (frame, _) in enumerate(RawPcapReader(path), 1):
            packet = Ether(frame)
            if UDP not in packet or packet[UDP].dport != 4791:
                continue
            count += 1
            if IP in packet:
                largest_identification = max(largest_identification, packet[IP].id)
            expected = scapy_icrc(packet) if IP in packet else ipv6_icrc(frame)
            if frame[-4:] != expected:
                sys.exit(f"{path}, frame {number}: the ICRC is {frame[-4:].hex()}, not {expected.hex()}")
    print(count, largest_identification)


main()
