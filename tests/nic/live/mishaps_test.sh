#!/bin/bash
# mishaps.cpp and order.cpp on each link, and whether a shared-memory sender places WRITEs when it should.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"
ulimit -c 0

mishaps() {
  run "$@" >mishaps.log 2>&1 || { cat mishaps.log && fail "${OPTIONS[*]} $*"; }
  expect_output mishaps 'PASSED +\] [1-9]'
}

placed_writes() {
  rm -f ./*.json
  VERBENA_COUNTERS=%p.json mishaps "$@" "$BUILD/tests/live_mishaps" '--gtest_filter=SleepingTarget.Takes*:Spinning*:LongWrites*'
  local file total=0
  for file in ./*.json; do total=$((total + $(counter "$file" direct_writes))); done
  echo $total
}

check() {
  case $1 in
    shm | udp)
      OPTIONS=(--link "$1")
      mishaps "$BUILD/tests/live_mishaps" --gtest_brief=1
      ;;
    placement)
      local placed scope=/proc/sys/kernel/yama/ptrace_scope
      placed=$(placed_writes)
      ((placed > 0)) || [[ -e $scope && $(<$scope) != 0 ]] || fail "no WRITE was placed directly"
      placed=$(placed_writes "$BUILD/bench/forbid_vm_writes")
      ((placed == 0)) || fail "WRITEs are counted as placed where the kernel forbids it"
      OPTIONS=(--direct-writes off)
      placed=$(placed_writes)
      ((placed == 0)) || fail "--direct-writes off is ignored"
      ;;
  esac
}

in_parallel check shm udp placement
