#!/bin/bash
# Programs find the device in sysfs however they look.
# shellcheck source=../../support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

export TMPDIR=$PWD
device=/sys/class/infiniband/verbena0

# says TEXT COMMAND...: it prints exactly that, and no complaint.
says() {
  local got
  got=$(run "${@:2}" 2>&1) || fail "${*:2}: $got"
  [[ $got == "$1" ]] || fail "${*:2} printed '$got', not '$1'"
}

run ibv_devinfo -v >/dev/null
[[ -z $(compgen -G 'verbena-*') ]] || fail 'a program that never looks at sysfs left a folder'

for racer in {1..4}; do start "racer$racer" grep -r . $device; done
for racer in {1..4}; do
  finish "racer$racer"
  cmp racer1.log "racer$racer.log" || fail 'a process saw the folder half made'
done
folder=$(echo verbena-*/*)
[[ -d $folder ]] || fail "the processes did not share one folder: $folder"

run "$BUILD/tests/preload_sysfs" --gtest_brief=1
says "$device/ports/1/state" find /sys/class/infiniband -name state
says "$device/ports/1/link_layer" grep -rl Ethernet /sys/class/infiniband/
says "$device" realpath -e $device
says verbena0 /usr/bin/python3 -c "import os; print(*os.listdir('/sys/class/infiniband'))"
says $'rdma_cm\nuverbs0' ls /dev/infiniband
run ls -lR $device >/dev/null 2>ls.log
[[ ! -s ls.log ]] || fail 'ls complains'
run cp $device/node_type copy
says '1: CA' cat copy

rm "$folder$device/node_type"
says '1: CA' cat $device/node_type
# shellcheck disable=SC2034  # run reads it
OPTIONS=(--address 127.0.0.2)
says 0000:0000:0000:0000:0000:ffff:7f00:0002 cat $device/ports/1/gids/3

# A folder that others can write to is not trusted.
chmod 777 "${folder%/*}"
run cat $device/node_type >/dev/null
[[ -d ${folder%/*}_ ]] || fail 'it used a folder that is open to all'

# A shell crashes with the thread sanitizer's library.
if ! under_thread_sanitizer; then
  says '4: ACTIVE' bash -c "cd $device && cat ports/*/state"
  says '4: ACTIVE' sh -c "cat /sys/class/infiniband/*/ports/*/state"
fi
