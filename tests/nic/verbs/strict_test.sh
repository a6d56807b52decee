#!/bin/bash
# --strict and --timing adverse on the example's bugs, and on correct programs. On each link.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"
BUGS=$BUILD/examples/example_bugs

# caught BUG RULE WORDS...: the report has the rule and the words, and the example's function among its frames.
caught() {
  local bug=$1 rule=$2 words status=0
  OPTIONS=(--link "$LINK" --strict)
  run "$BUGS" "$bug" >"$bug.log" 2>&1 || status=$?
  ((status == 66)) || fail "$bug ended with status $status"
  for words in "^verbena: strict: $rule: " "^    #[0-9] .*${bug//-/_}" "${@:3}"; do expect_output "$bug" "$words"; done
  OPTIONS+=(--strict-allow "$rule")
  run "$BUGS" "$bug" >allowed.log 2>&1 || true
  if grep -q "strict: $rule" allowed.log; then fail "--strict-allow $rule has no effect"; fi
  echo "$rule" >>rules.txt
}

strict() {
  (($(ulimit -l | tr -c '0-9\n' 9) <= 8192)) || ulimit -l 8192
  caught changed-buffer buffer-changed 'WRITE with wr_id 1 on queue pair' 'It was posted here'
  caught deregistered-buffer buffer-released 'is deregistered while the WRITE'
  caught send-queue-full send-queue-full 'max_send_wr is 4, and 4 requests'
  caught read-depth read-depth 'max_rd_atomic of 4.*max_dest_rd_atomic of 1'
  caught missing-fence missing-fence 'which the READ with wr_id 1 may still be filling'
  caught cq-overrun cq-overrun 'completion queue [0-9]+ \(3 entries'
  caught memlock memlock 'RLIMIT_MEMLOCK'
  caught iova-offset iova-offset 'iova 0x100001'
  local edges='*'
  if [[ ${AS_USER[*]} == *LD_PRELOAD* ]]; then
    echo 'skipped in part: a sanitizer that is loaded first takes free and munmap'
    edges='-StaleKey.*:BufferReleased.ByUnmappingIt'
  else
    caught freed-buffer buffer-released 'free gives up 64 bytes' 'The region was registered here'
    caught freed-receive buffer-released 'the receive with wr_id 1'
    caught stale-key stale-key 'Its pages went here'
    diff <(sort -u rules.txt) <(basename -s .cpp "$SOURCE"/src/nic/verbs/strict/rules/*.cpp | tr _ - | sort) ||
      fail "not every rule has a bug in the example"
  fi
  OPTIONS=(--link "$LINK" --strict)
  run "$BUILD/tests/verbs_strict" --gtest_brief=1 "--gtest_filter=$edges" >rules.log 2>&1 ||
    { cat rules.log; fail "the rules' edges"; }
  OPTIONS=(--strict-allow everything)
  if run true 2>bad.log; then fail "an unknown rule was accepted"; fi
  expect_output bad "'everything' is not one of buffer-changed"
}

adverse() {
  local bug seed failures
  for bug in changed-buffer last-byte queue-pair-order; do
    failures=0
    for seed in 1 2 3 4 5; do
      OPTIONS=(--link "$LINK" --timing adverse --seed "$seed")
      run "$BUGS" "$bug" >"$bug.log" 2>&1 || failures=$((failures + $(grep -c '^failed: the ' "$bug.log")))
    done
    ((failures >= 3)) || fail "$bug failed in only $failures runs of 5"
  done
  for seed in 1 2 3; do
    OPTIONS=(--link "$LINK" --timing adverse --strict --seed "$seed" --loss "$((seed - 1))%")
    run "$BUGS" >correct.log 2>&1 || fail "the correct program failed with seed $seed"
  done
  OPTIONS=(--link "$LINK" --timing adverse --strict)
  pair 18515 ibv_rc_pingpong -g 0 -n 50 -e
}

check() {
  LINK=${1#*-}
  "${1%-*}"
}

in_parallel check {strict,adverse}-{shm,udp}
