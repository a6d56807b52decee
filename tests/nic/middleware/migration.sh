#!/bin/bash
# QEMU moves a stopped guest with `migrate rdma:`, on each link, and its memory arrives.
# shellcheck source=../rdma_cm/lib.sh
source "$(dirname "$0")/../rdma_cm/lib.sh"

bytes=$((16 << 20)) address=$((8 << 20))
head -c $bytes /dev/urandom >sent
chmod 644 sent

# start_qemu NAME OPTION...
start_qemu() {
  rm -f "$1".{in,out} && mkfifo -m 666 "$1.in" && install -m 666 /dev/null "$1.out"
  VERBENA_COUNTERS=$1.json start "$1" qemu-system-x86_64 -nodefaults -display none -S -m 64 -monitor "pipe:$1" "${@:2}"
  await "the monitor of $1" while_running "$1" grep -q monitor "$1.out"
}
tell() { echo "$2" 1<>"$1.in"; }
has_migrated() { tell "$1" 'info migrate' && sleep 0.1 && grep -Eq '[sS]tatus:\s+(completed|failed)' "$1.out"; }

for link in shm udp; do
  OPTIONS=(--link "$link")
  start_qemu target -incoming rdma:127.0.0.1:4444
  await_listener target
  start_qemu origin -device "loader,file=sent,addr=$address,force-raw=on"
  tell origin 'migrate -d rdma:127.0.0.1:4444'
  for end in origin target; do await "$end to finish" while_running $end has_migrated $end; done
  tell target "pmemsave $address $bytes \"arrived-$link\""
  for end in origin target; do tell $end quit && finish $end; done
  cmp sent "arrived-$link" || fail "the memory differs on $link"
  expect_traffic origin $bytes
done
