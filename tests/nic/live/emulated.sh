#!/bin/bash
# emulated.sh FOLDER QEMU...: a build for another processor runs the pingpong in FOLDER, with each size of page.
# shellcheck source=../../support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

# The command is for that processor too, so it cannot do the waiting.
listens() { grep -Eqs ":$(printf %04X "$1") [0:]+ 0A" /proc/net/tcp /proc/net/tcp6; }

# `verbena run` could not execute a foreign program, so the emulator preloads the library.
for page in 4096 65536; do
  for link in shm udp; do
    pingpong=(unprivileged env "VERBENA_LINK=$link" "VERBENA_COUNTERS=$page-$link.json" "${@:2}" -p "$page"
      -E "LD_PRELOAD=$BUILD/lib/verbena/libibverbs.so.1" "$1/ibv_rc_pingpong" -g 0 -c -e -n 20 -s 70000)
    launch server "${pingpong[@]}"
    await 'the server to listen' while_running server listens 18515
    launch client "${pingpong[@]}" 127.0.0.1
    finish client
    finish server
    expect_output client '20 iters'
    (($(counter "$page-$link.json" "${link}_packets_sent") > 0)) || fail "nothing went over $link"
  done
done
