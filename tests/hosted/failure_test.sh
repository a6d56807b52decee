#!/bin/bash
# Whatever goes wrong ends the run, is named, and leaves nothing behind.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

# Its argument tells this test's processes from any other's.
bystander="sleep 9999.$$"
nothing_left() { ! pgrep -fx "$bystander" >/dev/null; }

# goes_wrong NAME COMMAND MESSAGE [SETTING]
goes_wrong() {
  scenario "$1" "${@:4}"
  program 0 "$bystander & exec tail -f /dev/null -s 9999" 'server = true'
  program 3 "$2" 'start = "1ms"'
  simulate 3
  warns "$3"
  holds '.summary.programs_failed == 1'
  nothing_left || fail "$1 left a process behind"
}

culprit='program 2 \(hosted_mishaps\) on host3'
goes_wrong fault 'hosted_mishaps fault' "$culprit was killed by SIGSEGV"
prints 2-3 started
goes_wrong abort 'exec hosted_mishaps abort' "$culprit was killed by SIGABRT"
goes_wrong kill 'exec hosted_mishaps kill' "$culprit was killed by SIGKILL"
goes_wrong status 'echo sorry; exit 9' 'on host3 exited with status 9. Its last line: sorry'
goes_wrong missing 'no-such-program' 'program 2 \(no-such-program\) on host3 exited with status 127.*not found'
goes_wrong lock 'hosted_mishaps lock' "deadlock: $culprit waits for a lock"
goes_wrong poll 'hosted_mishaps poll' "idle_limit: $culprit polls and finds nothing"
goes_wrong compute 'hosted_mishaps compute' "$culprit used 300 ?ms of processor time" 'programs.compute_limit = "300ms"'
goes_wrong io_uring 'hosted_mishaps io_uring' "$culprit made the system call io_uring_setup"
goes_wrong static hosted_static 'on host3 tried to run .*hosted_static, which is not a dynamically linked'
goes_wrong pipe 'mkfifo fifo && cat fifo' 'program 2 \(cat\) on host3 is blocked in system call'

# With nobody asleep, the idle limit counts from the last output.
for mishap in spin:'spins on memory' call:'loops on calls'; do
  scenario "${mishap%:*}" 'programs.idle_limit = "20ms"'
  program 3 "hosted_mishaps ${mishap%:*}"
  simulate 3
  warns "program 1 \(hosted_mishaps\) on host3 ${mishap#*:}"
done

for signal in INT KILL; do
  scenario "$signal" 'programs.compute_limit = "1h"'
  program 0 "setsid $bystander & sleep 1; hosted_mishaps compute $$"
  launch "$signal" unprivileged env --default-signal=INT TMPDIR="$PWD" "$VERBENA" sim "$signal.toml" --out "$signal"
  await 'the program to start' grep -qs started "$signal/programs/1-0.out"
  nothing_left && fail 'the test cannot see the processes'
  stop "$signal" "$signal"
  await 'the programs to end' nothing_left
  await 'the running program to end' eval "! pgrep -fx 'hosted_mishaps compute $$' >/dev/null"
done

refused() {
  scenario refused
  program "$2" "$3" "${@:5}"
  simulate 2 --set "$4"
  warns "$1"
}
refused 'refused.toml:5.*not a host' 16 true seed=1
refused 'command: it is empty' 0 '' seed=1
refused 'MTU must be one that verbs can name' 0 true transport.mtu=1000
refused 'poll_cost.*must be from' 0 true programs.poll_cost=0ns
refused 'all are servers' 0 true seed=1 'server = true'
