#!/bin/bash
# The device holds nothing once it is closed, follows a change of user, falls back to UDP, and keeps strangers out.
# shellcheck source=../../support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"
CALLS=("$BUILD/tests/lifetime_calls" --gtest_brief=1)

check_lifetime() {
  OPTIONS=(--link "$1")
  run "${CALLS[@]}" --gtest_filter='Lifetime.*'
  if under_thread_sanitizer; then
    echo 'skipped the last thread: the sanitizer cannot join the main one'
    return
  fi
  start closed "$BUILD/tests/lifetime_last_thread"
  start open "$BUILD/tests/lifetime_last_thread" open
  for name in closed open; do
    finish $name
    expect_output $name 'the last thread ends'
  done
}

check_fallback() {
  OPTIONS=(--counters job.json)
  run "${CALLS[@]}" --gtest_filter='Fallback.*:Strangers.*'
  for name in udp_packets_sent shm_packets_sent packets_refused; do
    (($(counter job.json $name) > 0)) || fail "the job has no $name"
  done
}

# The server refuses the ring after the client has connected. UDP needs a window, which a ring does not.
check_bulk() {
  local program taken=0
  # The device's own descriptors then reach into the last quarter of 64.
  while ((taken < 46)); do exec {taken}</dev/null; done
  for program in ib_write_bw ib_read_bw; do
    launch server unprivileged prlimit --nofile=64 "$VERBENA" run -- $program -F -n 100 -s 1048576
    await_port server 18515
    VERBENA_COUNTERS=client.json start client $program -F -n 100 -s 1048576 127.0.0.1
    finish client
    finish server
    (($(counter client.json shm_packets_sent) == 0)) || fail "the server has taken a ring"
    (($(counter client.json packets_resent) < 25600)) || fail "$program has sent its 25,600 packets more than twice"
  done
}

# Only root can become two users.
check_users() {
  ((EUID == 0)) || return 0
  local as_root=(timeout "$TIME_LIMIT" "${SANITIZED[@]}" "$VERBENA" run)
  for link in shm udp auto; do
    "${as_root[@]}" --link $link --counters $link.json -- "${CALLS[@]}" --gtest_filter='Users.AChange*'
    (($(counter $link.json requests_completed) == 3)) || fail "a process lost its counters with its user"
  done
  (($(counter auto.json udp_packets_sent) == 0)) || fail "a change of user cost the shared memory"
  "${as_root[@]}" -- "${CALLS[@]}" --gtest_filter='Users.*-Users.AChange*'
}

check_files() {
  local job='ibv_rc_pingpong -g 0 -e -n 10 & '$VERBENA' wait 18515 && ibv_rc_pingpong -g 0 -e -n 10 127.0.0.1 && wait $!'
  unprivileged touch job.pcap
  chmod 644 job.pcap
  OPTIONS=(--counters job.json --pcap job.pcap)
  for _ in first again; do
    run sh -c "$job" >job.log
    (($(counter job.json receives_completed) == 20)) || fail "the counters are not the sum of one job's processes"
  done
  [[ $(stat -c %a job.pcap) == 600 ]] || fail "others can read an old capture"
  OPTIONS=(--pcap 'new-%p.pcap')
  VERBENA_COUNTERS=job.json run sh -c "$VERBENA run -- sh -c '$job' && $VERBENA run -- ibv_devinfo" >job.log
  (($(counter job.json receives_completed) == 20)) || fail "a job within a job has not added to its counters"
  [[ $(stat -c %a new-*.pcap | sort -u) == 600 ]] || fail "others can read a new capture"
}

check() {
  case $1 in
    shm | udp) check_lifetime "$1" ;;
    *) "check_$1" ;;
  esac
}

in_parallel check shm udp fallback bulk users files
