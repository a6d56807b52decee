#!/bin/bash
# A program's leak checker finds nothing of ours, in forked children too.
# shellcheck source=../../support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

! under_thread_sanitizer || exit 0
cc "$SOURCE/tests/nic/preload/forker.c" -lrdmacm -libverbs -o forker
chmod 755 forker
AS_USER+=(env "LD_PRELOAD=$(cc -print-file-name=libasan.so)" ASAN_OPTIONS=detect_leaks=1)
start forker ./forker
finish forker
