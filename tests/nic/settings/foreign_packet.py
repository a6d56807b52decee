"""foreign_packet.py SOURCE DESTINATION: sends one RoCEv2 datagram as another stack may.

Its UDP checksum is zero, and over IPv4 it lacks DF. It is for a queue pair that does not exist.
"""
import socket
import struct
import sys
import zlib

PORT, SOURCE_PORT, UDP_NO_CHECK6_TX = 4791, 49152, 101
source, destination = sys.argv[1:]
family = socket.AF_INET6 if ":" in source else socket.AF_INET
addresses = socket.inet_pton(family, source) + socket.inet_pton(family, destination)


def transport(congestion_bits):
    return struct.pack("!BBHIIII4s", 0x64, 0x40, 0xffff, congestion_bits << 24 | 0x123, 0, 1, 2, b"data")


def udp(checksum):
    return struct.pack("!HHHH", SOURCE_PORT, PORT, UDP_BYTES, checksum)


def ipv4(service, hops, checksum):
    return struct.pack("!BBHHHBBH", 0x45, service, 20 + UDP_BYTES, 0x1234, 0, hops, 17, checksum) + addresses


def sealed(masked_ip):
    icrc = zlib.crc32(b"\xff" * 8 + masked_ip + udp(0xffff) + transport(0xff))
    return transport(0) + struct.pack("<I", icrc)


UDP_BYTES = 8 + len(transport(0)) + 4
if family == socket.AF_INET:
    sender = socket.socket(family, socket.SOCK_RAW, socket.IPPROTO_RAW)
    sender.sendto(ipv4(0, 64, 0) + udp(0) + sealed(ipv4(0xff, 0xff, 0xffff)), (destination, 0))
else:
    sender = socket.socket(family, socket.SOCK_DGRAM)
    sender.setsockopt(socket.IPPROTO_UDP, UDP_NO_CHECK6_TX, 1)
    sender.bind((source, SOURCE_PORT))
    masked_ipv6 = struct.pack("!IHBB", 0x6fffffff, UDP_BYTES, 17, 0xff) + addresses
    sender.sendto(sealed(masked_ipv6), (destination, PORT))
