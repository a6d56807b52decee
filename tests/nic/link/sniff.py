#!/usr/bin/python3
"""sniff.py INTERFACE FILE: writes the interface's frames to a pcap file, until it is ended."""

import socket
import struct
import sys

ALL_PROTOCOLS = 3

with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as tap, open(sys.argv[2], "wb", buffering=0) as file:
    tap.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
    tap.bind((sys.argv[1], ALL_PROTOCOLS))
    file.write(struct.pack("IHHIIII", 0xa1b2c3d4, 2, 4, 0, 0, 65535, 1))
    print("listening", flush=True)
    while frame := tap.recv(65535):
        file.write(struct.pack("IIII", 0, 0, len(frame), len(frame)) + frame)
