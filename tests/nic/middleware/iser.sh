#!/bin/bash
# tgt's iSER target, written and read through libiscsi by qemu-io, on each link.
# shellcheck source=../rdma_cm/lib.sh
source "$(dirname "$0")/../rdma_cm/lib.sh"

name=iqn.2001-04.com.example:disk
export TGT_IPC_SOCKET=$PWD/tgtd
admin() { unprivileged tgtadm --lld iser --tid 1 "$@"; }

for link in shm udp; do
  OPTIONS=(--link "$link")
  install -m 666 /dev/null disk && truncate -s 16M disk
  start target tgtd -f --iser pool_sz_mb=64
  await_listener target
  await 'tgtd to take commands' while_running target admin --mode target --op new --targetname $name
  admin --mode logicalunit --op new --lun 1 --backing-store "$PWD/disk"
  # Over iSER, tgt wants both the address and the name to be allowed.
  admin --mode target --op bind --initiator-address ALL
  admin --mode target --op bind --initiator-name $name-user

  # libiscsi 1.19 copies each request through a buffer of 256 KiB, and refuses a larger one.
  VERBENA_COUNTERS=client.json start client qemu-io -c 'write -P 0x5a 1M 256k' -c 'read -P 0x5a 1M 256k' \
    --image-opts "driver=iscsi,transport=iser,portal=127.0.0.1:3260,target=$name,initiator-name=$name-user,lun=1"
  finish client
  expect_traffic client $((256 << 10))
  (($(tr -cd Z <disk | wc -c) == 256 << 10)) || fail "the disk does not hold what was written on $link"
  stop target
done
